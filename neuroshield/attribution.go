package neuroshield

import (
	"cmp"
	"math"
	"slices"

	"github.com/vitshield/vitshield/nn"
)

// A ledger is the selector of the Attribution rule. It keeps an account for each channel of each site.
type ledger struct {
	twins
	options  Options
	sites    []nn.Site
	tokens   []int
	accounts [][]account
}

type account struct {
	// carried is how far the attacks' changes to the channel led away from the clean answer. The slope is taken at both ends: the
	// fall of the logit at the clean image, and the rise of the loss at the adversarial one.
	carried float64
	// needed is the sum of the squares of what the clean images' logits would lose without it.
	needed float64
}

func newLedger(passes twins, o Options) *ledger {
	return &ledger{twins: passes, options: o, sites: o.sites(passes.model.Info())}
}

func (l *ledger) add(pair Pair) error {
	clean, adversarial, err := l.run(pair, l.options.Sites, nn.PrefixTokens, Logit, Loss)
	if err != nil {
		return err
	}
	for i, site := range l.sites {
		before, cleanSlope := clean.at(site)
		after, slope := adversarial.at(site)
		if len(l.accounts) == i {
			l.accounts, l.tokens = append(l.accounts, make([]account, before.width)), append(l.tokens, before.tokens())
		}
		carried, lost := make([]float32, before.width), make([]float32, before.width)
		for token := range before.tokens() {
			b, g, gc := after.row(token), slope.row(token), cleanSlope.row(token)
			for c, a := range before.row(token) {
				carried[c] += (b[c] - a) * (g[c] - gc[c])
				lost[c] += a * gc[c]
			}
		}
		for c := range carried {
			l.accounts[i][c].carried += float64(carried[c])
			l.accounts[i][c].needed += float64(lost[c]) * float64(lost[c])
		}
	}
	return nil
}

func (l *ledger) shield(percent float64, layers []int) *Shield {
	type candidate struct {
		site, channel int
		score         float64
	}
	var candidates []candidate
	s, channels := &Shield{bindingOf(l.model.Info()), l.options.Alpha, map[nn.Site]*nn.Mask{}}, 0
	for i, accounts := range l.accounts {
		if !among(layers, l.sites[i].Layer) {
			continue
		}
		s.masks[l.sites[i]] = nn.NewMask(l.tokens[i], len(accounts), s.alpha)
		channels += len(accounts)
		for c, a := range accounts {
			if a.carried > 0 && a.needed > 0 {
				candidates = append(candidates, candidate{i, c, a.carried / math.Sqrt(a.needed)})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
	for _, c := range candidates[:min(len(candidates), picksOf(percent, channels))] {
		for token := range l.tokens[c.site] {
			s.masks[l.sites[c.site]].Set(token, c.channel)
		}
	}
	return s
}
