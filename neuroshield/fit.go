package neuroshield

import (
	"context"
	"errors"
	"iter"

	"github.com/vitshield/vitshield/nn"
)

// Fit makes a shield for m. Each pair costs two passes with gradients and is then forgotten, so memory doesn't grow with their
// number. The paper uses 50: more pairs pick more neurons, and cost more clean accuracy.
func Fit(ctx context.Context, m nn.Model, pairs iter.Seq2[Pair, error], o Options) (*Shield, error) {
	if err := o.Validate(m.Info()); err != nil {
		return nil, err
	}
	chooser := newSelector(ctx, m, o, []float64{o.Percent})
	if _, err := eachPair(pairs, chooser.add); err != nil {
		return nil, err
	}
	s := chooser.shield(o.Percent, nil)
	if s.Density() == 0 {
		return nil, errors.New("no neuron matters to the adversarial images alone: are they the same as the clean ones?")
	}
	return s, nil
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
		return newLedger(ctx, m, o)
	}
	return newTally(ctx, m, o, percents)
}
