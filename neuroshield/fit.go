package neuroshield

import (
	"context"
	"errors"
	"fmt"
	"image"
	"iter"
	"log/slog"

	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// Fit makes a shield for m.
//
// Under the default rule, Auto, it holds out every second pair, and lets [Choose] find the strongest shield that costs
// at most o.MaxLoss. Give it a hundred pairs or more. If no shield helps, it says so through [slog], and returns one
// that changes nothing, whose Density is zero.
//
// Under any other rule it fits that one setting on all the pairs, whatever it costs. Each pair takes two passes with
// gradients and is then forgotten. The paper uses 50: more pairs pick more neurons, and cost more clean accuracy.
func Fit(ctx context.Context, m nn.Model, pairs iter.Seq2[Pair, error], o Options) (*Shield, error) {
	if o.Rule == Auto {
		return fitAuto(ctx, m, pairs, o)
	}
	if err := o.Validate(m.Info()); err != nil {
		return nil, err
	}
	chooser := newSelector(ctx, m, o, []float64{o.Percent})
	if _, err := eachPair(pairs, chooser.add); err != nil {
		return nil, err
	}
	s := chooser.shield(o.Percent, nil)
	if s.Density() == 0 {
		return nil, errNoNeurons
	}
	return s, nil
}

var errNoNeurons = errors.New("no neuron matters to the adversarial images alone: are they the same as the clean ones?")

func fitAuto(ctx context.Context, m nn.Model, pairs iter.Seq2[Pair, error], o Options) (*Shield, error) {
	fitting, heldOut := holdOut(pairs, m.Info().Preprocess)
	c, err := search(ctx, m, fitting, heldOut, o)
	if err != nil {
		return nil, err
	}
	if c.NoneHelps {
		slog.WarnContext(ctx, "neuroshield: no shield helps within the limit on clean accuracy, so this one changes nothing",
			"max_loss", o.MaxLoss, "held_out", c.Bare.Pairs)
	}
	return c.Shield, nil
}

// A selector chooses neurons from a stream of pairs.
type selector interface {
	add(Pair) error
	// shield returns the shield of the pairs so far, for one of the percentages that the selector was made with, and for some of
	// its layers (empty: all).
	shield(percent float64, layers []int) *Shield
}

func newSelector(ctx context.Context, m nn.Model, o Options, percents []float64) selector {
	if o.Rule == Attribution {
		return newLedger(newTwins(ctx, m), o)
	}
	return newTally(newTwins(ctx, m), o, percents)
}

// holdOut takes every second pair of a stream, up to a hundred, and keeps it at the model's size. The second stream
// yields those, once the first has been read.
func holdOut(pairs iter.Seq2[Pair, error], p pixels.Preprocess) (fitting, heldOut iter.Seq2[Pair, error]) {
	const most = 100
	var held []Pair
	fitting = func(yield func(Pair, error) bool) {
		n := 0
		for pair, err := range named(pairs) {
			n++
			if err == nil && n%2 == 0 && len(held) < most {
				if pair, err = pair.resized(p); err == nil {
					held = append(held, pair)
					continue
				}
			}
			if !yield(pair, err) {
				return
			}
		}
	}
	heldOut = func(yield func(Pair, error) bool) {
		if len(held) == 0 {
			yield(Pair{}, errNoneHeldOut)
		}
		batch.Of(held)(yield)
	}
	return fitting, heldOut
}

func (p Pair) resized(to pixels.Preprocess) (Pair, error) {
	p.Target = nil
	for _, side := range []*image.Image{&p.Clean, &p.Adversarial} {
		small, err := to.Resize(*side)
		if err != nil {
			return p, fmt.Errorf("%s: %w", p.Name, err)
		}
		*side = small
	}
	return p, nil
}
