package neuroshield

import (
	"context"
	"errors"
	"image"
	"iter"
	"slices"

	"github.com/vitshield/vitshield/nn"
)

// A Pair is an image and an attacked version of it.
type Pair struct {
	Clean, Adversarial image.Image
	// Target, which only Analyze reads, is the image that the attack imitated, or nil.
	Target image.Image
}

// ErrNoPairs means that a stream of pairs was empty.
var ErrNoPairs = errors.New("no pairs of clean and adversarial images")

// Fit makes a shield for m. Each pair costs two passes with gradients and is then forgotten, so memory doesn't grow with their
// number. The paper uses 50: more pairs pick more neurons, and cost more clean accuracy.
func Fit(ctx context.Context, m nn.Model, pairs iter.Seq2[Pair, error], o Options) (*Shield, error) {
	if err := o.Validate(m.Info()); err != nil {
		return nil, err
	}
	tally := newTally(ctx, m, o, []float64{o.Percent})
	if _, err := eachPair(pairs, tally.add); err != nil {
		return nil, err
	}
	s := tally.shield(o.Percent)
	if s.Density() == 0 {
		return nil, errors.New("no neuron matters to the adversarial images alone: are they the same as the clean ones?")
	}
	return s, nil
}

// eachPair calls visit until the first error, and counts the pairs. Having none is an error.
func eachPair(pairs iter.Seq2[Pair, error], visit func(Pair) error) (n int, err error) {
	for pair, err := range pairs {
		if err == nil {
			err = visit(pair)
		}
		if err != nil {
			return n, err
		}
		n++
	}
	if n == 0 {
		return 0, ErrNoPairs
	}
	return n, nil
}

// A tally gathers the pairs' picks for several values of p at once.
type tally struct {
	tape     *nn.Tape
	model    nn.Model
	options  Options
	sites    []nn.Site
	percents []float64
	picks    map[float64][]picks // by p, and then in the order of sites
}

// picks is the neurons of one site that some image has picked.
type picks struct{ clean, adversarial *nn.Mask }

func newTally(ctx context.Context, m nn.Model, o Options, percents []float64) *tally {
	return &tally{nn.NewTape(ctx), m, o, o.sites(m.Info()), percents, map[float64][]picks{}}
}

func (y *tally) add(pair Pair) error {
	clean, label, err := y.rank(pair.Clean, -1)
	if err != nil {
		return err
	}
	adversarial, _, err := y.rank(pair.Adversarial, label)
	if err != nil {
		return err
	}
	for _, percent := range y.percents {
		for i, r := range clean {
			if len(y.picks[percent]) == i {
				y.picks[percent] = append(y.picks[percent], picks{y.newMask(r), y.newMask(r)})
			}
			y.picks[percent][i].add(r, adversarial[i], percent, y.options.Rule)
		}
	}
	return nil
}

func (y *tally) newMask(r ranking) *nn.Mask {
	return nn.NewMask(len(r.channels), r.width, y.options.Alpha)
}

func (y *tally) rank(img image.Image, cleanLabel int) ([]ranking, int, error) {
	defer y.tape.Rewind(y.tape.Mark())
	p, err := differentiate(y.tape, y.model, img, y.options.Sites, nn.PrefixTokens, y.options.Objective, cleanLabel)
	if err != nil {
		return nil, 0, err
	}
	return p.rankAll(y.sites, slices.Max(y.percents), y.options.Rule == Channel), p.label, nil
}

func (p picks) add(clean, adversarial ranking, percent float64, rule Rule) {
	for token := range clean.channels {
		ofClean := clean.top(token, percent)
		for _, c := range adversarial.top(token, percent) {
			if !slices.Contains(ofClean, c) {
				p.adversarial.Set(token, int(c))
			}
		}
		if rule != PerPair {
			for _, c := range ofClean {
				p.clean.Set(token, int(c))
			}
		}
	}
}

// shield returns the shield of the pairs so far.
func (y *tally) shield(percent float64) *Shield {
	s := &Shield{bindingOf(y.model.Info()), y.options.Alpha, map[nn.Site]*nn.Mask{}}
	for i, p := range y.picks[percent] {
		mask := nn.NewMask(p.clean.Tokens, p.clean.Width, s.alpha)
		for w := range mask.Bits {
			mask.Bits[w] = p.adversarial.Bits[w] &^ p.clean.Bits[w]
		}
		s.masks[y.sites[i]] = mask
	}
	return s
}
