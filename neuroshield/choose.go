package neuroshield

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/vitshield/vitshield/nn"
)

// A Choice is a shield, its settings, and how it did on pairs that it wasn't fitted on.
type Choice struct {
	Shield  *Shield
	Options Options
	// Bare and Shielded are nil if no pairs were held out.
	Bare, Shielded *Accuracy
	// NoneHelps means that the rule Auto found no setting that helps within MaxLoss. Shield then changes nothing.
	NoneHelps bool
}

// Choose fits a shield, and measures it on the held-out pairs. Under the rule Auto it tries about a dozen settings,
// and takes the most accurate under attack of those that cost at most o.MaxLoss. Other rules need no held-out pairs.
func Choose(ctx context.Context, m nn.Model, fitting, heldOut iter.Seq2[Pair, error], o Options) (*Choice, error) {
	if o.Rule == Auto {
		return search(ctx, m, fitting, heldOut, o)
	}
	s, err := Fit(ctx, m, fitting, o)
	if err != nil {
		return nil, err
	}
	c := &Choice{Shield: s, Options: o}
	if heldOut == nil {
		return c, nil
	}
	bare, shielded, err := Evaluate(ctx, m, heldOut, s)
	if err != nil {
		return nil, err
	}
	c.Bare, c.Shielded = &bare, &shielded[0]
	return c, nil
}

var errNoneHeldOut = errors.New("a shield is chosen on pairs that are held out, and there are none: " +
	"give more images, or name a rule, such as the paper's union")

func search(ctx context.Context, m nn.Model, fitting, heldOut iter.Seq2[Pair, error], o Options) (*Choice, error) {
	if err := o.Validate(m.Info()); err != nil {
		return nil, err
	}
	if heldOut == nil {
		return nil, errNoneHeldOut
	}
	passes := newTwins(ctx, m)
	selectors := map[Rule]selector{Union: newTally(passes, o, []float64{o.Percent}), Attribution: newLedger(passes, o)}
	_, err := eachPair(fitting, func(p Pair) error { return cmp.Or(selectors[Union].add(p), selectors[Attribution].add(p)) })
	if err != nil {
		return nil, err
	}
	if selectors[Union].shield(o.Percent, nil).Density() == 0 {
		return nil, errNoNeurons
	}
	ladders := o.ladders(m.Info())
	settings := slices.Concat(ladders...)
	var shields []*Shield
	for _, s := range settings {
		shields = append(shields, selectors[s.Rule].shield(s.Percent, s.Layers).withAlpha(s.Alpha))
	}
	marks, err := markAll(ctx, m, heldOut, shields)
	if err != nil {
		return nil, err
	}
	bare := marks.accuracy(0)
	best := marks.strongest(ladders, o.MaxLoss)
	if best == 0 {
		return &Choice{shields[0].emptied(), o, &bare, &bare, true}, nil
	}
	return &Choice{shields[best-1], settings[best-1], &bare, new(marks.accuracy(best)), false}, nil
}

// ladders returns the settings that Auto tries, each list from the gentlest to the harshest. The early layers give the
// gain, and the late ones mostly cost clean accuracy.
func (o Options) ladders(info nn.Info) [][]Options {
	layers := o.layers(info)
	third := max(1, len(layers)/3)
	ladders := make([][]Options, 3)
	for _, percent := range []float64{1, 2, 3, 4} {
		s := o
		s.Rule, s.Layers, s.Percent = Attribution, layers[:third], percent
		ladders[0] = append(ladders[0], s)
	}
	for _, depth := range sortedWith([]int{1, min(2, len(layers)), third, len(layers)}) {
		s := o
		s.Rule, s.Layers = Union, layers[:depth]
		ladders[1] = append(ladders[1], s)
		s.Alpha = max(o.Alpha, 0.5)
		ladders[2] = append(ladders[2], s)
	}
	return ladders
}

// strongest returns the model, numbered from 1 along the ladders, that is right on the most attacked images within a
// limit on its cost, or 0 if none gains two images over the bare one.
//
// On a few dozen pairs, some harsh setting is likely to look harmless by luck. So a ladder ends at the first setting
// that costs too much, and the cost is the clean images that are lost, whatever others happen to be gained.
func (s markSheet) strongest(ladders [][]Options, maxLoss float64) (best int) {
	most := s.rescued(0) + 1
	model := 0
	for _, ladder := range ladders {
		affordable := true
		for range ladder {
			model++
			affordable = affordable && float64(100*s.lost(model)) <= maxLoss*float64(len(s))
			if right := s.rescued(model); affordable && right > most {
				best, most = model, right
			}
		}
	}
	return best
}
