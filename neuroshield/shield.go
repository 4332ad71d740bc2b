package neuroshield

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/nn"
)

// hookPrefix starts a shield's name in nn.Info.Hooks.
const hookPrefix = "neuroshield:"

// A Shield is a fixed set of one model's neurons, and the factor α that scales them. It is an [nn.Hook], is immutable, and is safe
// for concurrent use.
type Shield struct {
	model binding
	alpha float32
	masks map[nn.Site]*nn.Mask
}

// A binding is the model that a shield belongs to.
type binding struct {
	ID     string `json:"id"`
	Layers int    `json:"layers"`
	Tokens int    `json:"tokens"`
	Width  int    `json:"width"`
}

func bindingOf(info nn.Info) binding {
	return binding{info.ID, info.Layers, info.Tokens.Prefix + info.Tokens.Patches(), info.Tokens.Width}
}

// Wrap returns m with the shield on every pass. It refuses any model but the one that the shield was fitted on, at any precision.
func (s *Shield) Wrap(m nn.Model) (nn.Model, error) {
	info := m.Info()
	if bindingOf(info) != s.model {
		return nil, fmt.Errorf("the shield was fitted on another model (%q, and this is %q): fit one on this model", s.model.ID, info.ID)
	}
	var kinds nn.Kind
	for site := range s.masks {
		kinds |= site.Kind
	}
	if err := checkEditable(info, kinds); err != nil {
		return nil, err
	}
	return nn.WithHook(m, s), nil
}

// checkTapped returns an error unless the model is a classifier with sites of these kinds.
func checkTapped(info nn.Info, kinds nn.Kind) error {
	switch {
	case kinds&^info.Sites != 0:
		return fmt.Errorf("the model has no site %v: NeuroShield needs a transformer", kinds&^info.Sites)
	case info.Tokens.Width == 0:
		return errors.New("NeuroShield needs one fixed sequence of tokens, which a ResNet or a Swin lacks")
	case len(info.Classes) == 0:
		return nn.ErrHeadless
	}
	return nil
}

// checkEditable returns an error unless a shield can go on the model's sites of these kinds.
func checkEditable(info nn.Info, kinds nn.Kind) error {
	switch {
	case info.ReadOnly:
		return errors.New("the model's activations are read-only, so a shield would change nothing")
	case strings.Contains(info.Hooks, hookPrefix):
		return errors.New("the model has a shield already")
	}
	return checkTapped(info, kinds)
}

// String returns a digest of the masks and α, which names the shield in [nn.Info.Hooks].
func (s *Shield) String() string {
	h := sha256.New()
	_ = s.writeMasks(h) // a hash takes every write
	return fmt.Sprintf("%s%x", hookPrefix, h.Sum(nil)[:8])
}

// Needs implements [nn.Hook].
func (s *Shield) Needs(site nn.Site) nn.Need {
	if s.masks[site] == nil {
		return nn.Nothing
	}
	return nn.PrefixTokens
}

// Tap implements [nn.Hook].
func (s *Shield) Tap(t *nn.Tape, site nn.Site, x nn.Tensor) nn.Tensor {
	if mask := s.masks[site]; mask != nil {
		return t.Masked(x, mask)
	}
	return x
}

// Mask implements [nn.Masker]. Don't change the result.
func (s *Shield) Mask(site nn.Site) *nn.Mask { return s.masks[site] }

// Density returns the share of the neurons at the shield's sites that it scales.
func (s *Shield) Density() float64 {
	picked, all := 0, 0
	for _, mask := range s.masks {
		picked, all = picked+mask.Count(), all+mask.Tokens*mask.Width
	}
	return float64(picked) / float64(all)
}

// Shuffled returns a control: at each token of each site it scales as many neurons as s does, but picks them at random. Where all
// tokens share their channels, they still do.
func (s *Shield) Shuffled(seed uint64) *Shield {
	random, control := rand.New(rand.NewPCG(seed, 0)), &Shield{s.model, s.alpha, map[nn.Site]*nn.Mask{}}
	for _, site := range s.sites() {
		from := s.masks[site]
		to, order := nn.NewMask(from.Tokens, from.Width, s.alpha), random.Perm(from.Width)
		shared := true
		for words := range slices.Chunk(from.Bits, from.Tokens) {
			shared = shared && slices.Min(words) == slices.Max(words)
		}
		for token := range from.Tokens {
			if !shared {
				order = random.Perm(from.Width)
			}
			for channel, other := range order {
				if from.Has(token, channel) {
					to.Set(token, other)
				}
			}
		}
		control.masks[site] = to
	}
	return control
}

// withAlpha returns a shield that shares the bits of s.
func (s *Shield) withAlpha(alpha float32) *Shield {
	other := &Shield{s.model, alpha, map[nn.Site]*nn.Mask{}}
	for site, mask := range s.masks {
		scaled := *mask
		scaled.Factor = alpha
		other.masks[site] = &scaled
	}
	return other
}

// emptied returns a shield for the same model that scales no neuron. A file must hold a mask, so one stays.
func (s *Shield) emptied() *Shield {
	site := s.sites()[0]
	mask := nn.NewMask(s.masks[site].Tokens, s.masks[site].Width, s.alpha)
	return &Shield{s.model, s.alpha, map[nn.Site]*nn.Mask{site: mask}}
}

// sites returns the masked sites in the order of a pass.
func (s *Shield) sites() []nn.Site { return slices.SortedFunc(maps.Keys(s.masks), compareSites) }

func compareSites(a, b nn.Site) int { return cmp.Or(a.Layer-b.Layer, cmp.Compare(a.Kind, b.Kind)) }
