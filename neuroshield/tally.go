package neuroshield

import (
	"slices"

	"github.com/vitshield/vitshield/nn"
)

// A tally is the paper's selector. It gathers the pairs' picks for several values of p at once.
type tally struct {
	twins
	options  Options
	sites    []nn.Site
	percents []float64
	picks    map[float64][]picks // by p, and then in the order of sites
}

// picks is the neurons of one site that some image has picked.
type picks struct{ clean, adversarial *nn.Mask }

func newTally(passes twins, o Options, percents []float64) *tally {
	return &tally{passes, o, o.sites(passes.model.Info()), percents, map[float64][]picks{}}
}

func (y *tally) add(pair Pair) error {
	o, most := y.options, slices.Max(y.percents)
	before, after, err := y.run(pair, o.Sites, nn.PrefixTokens, o.Objective, o.Objective)
	if err != nil {
		return err
	}
	clean := before.rankAll(y.sites, most, o.Rule == Channel)
	adversarial := after.rankAll(y.sites, most, o.Rule == Channel)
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

func (y *tally) shield(percent float64, layers []int) *Shield {
	s := &Shield{bindingOf(y.model.Info()), y.options.Alpha, map[nn.Site]*nn.Mask{}}
	for i, p := range y.picks[percent] {
		if !among(layers, y.sites[i].Layer) {
			continue
		}
		mask := nn.NewMask(p.clean.Tokens, p.clean.Width, s.alpha)
		for w := range mask.Bits {
			mask.Bits[w] = p.adversarial.Bits[w] &^ p.clean.Bits[w]
		}
		s.masks[y.sites[i]] = mask
	}
	return s
}
