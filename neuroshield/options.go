package neuroshield

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/nn"
)

// Sites is the kinds of activation that a shield can scale.
const Sites = nn.QKV | nn.Proj | nn.FC1 | nn.FC2

// Options says how a shield is fitted. Start from DefaultOptions.
type Options struct {
	// Layers lists the blocks to shield, from 0. Empty means all.
	Layers []int
	// Sites is some or all of the package's Sites.
	Sites nn.Kind
	// Percent is the paper's p: the percentage of a token's neurons that an image picks, rounded, and at least one neuron.
	Percent float64
	// Alpha is the factor for the shield's neurons, from 0 up to 1.
	Alpha     float32
	Rule      Rule
	Objective Objective
	// MaxLoss is the points of clean accuracy that a shield may cost, where one is chosen.
	MaxLoss float64
}

// DefaultOptions has a shield chosen that costs at most three points of clean accuracy. With the Rule set to Union,
// they are the paper's settings: every layer and site, p = 0.5% and α = 0.1.
func DefaultOptions() Options {
	return Options{Sites: Sites, Percent: 0.5, Alpha: 0.1, Rule: Auto, MaxLoss: 3}
}

// Validate returns an error if a setting is out of range, or the model can't take the shield.
func (o Options) Validate(info nn.Info) error {
	if o.Sites == 0 || o.Sites&^Sites != 0 {
		return fmt.Errorf("a shield's sites are some of %v, not %q", Sites, o.Sites)
	}
	if err := cmp.Or(ruleNames.Check(o.Rule), objectiveNames.Check(o.Objective), checkEditable(info, o.Sites)); err != nil {
		return err
	}
	for _, layer := range o.Layers {
		if layer < 0 || layer >= info.Layers {
			return fmt.Errorf("layer %d: the model has layers 0 to %d", layer, info.Layers-1)
		}
	}
	return cmp.Or(checkPercent(o.Percent), checkAlpha(o.Alpha), checkLoss(o.MaxLoss))
}

func checkLoss(points float64) error {
	if !(points >= 0) {
		return fmt.Errorf("the limit on lost accuracy is %v: give 0 points or more", points)
	}
	return nil
}

func checkPercent(p float64) error {
	if !(p > 0 && p < 100) {
		return fmt.Errorf("p is %v: give a percentage between 0 and 100", p)
	}
	return nil
}

func checkAlpha(alpha float32) error {
	if !(alpha >= 0 && alpha < 1) {
		return fmt.Errorf("α is %v: give a factor of 0 or more, and below 1", alpha)
	}
	return nil
}

// layers lists the chosen layers in order.
func (o Options) layers(info nn.Info) (layers []int) {
	for layer := range info.Layers {
		if among(o.Layers, layer) {
			layers = append(layers, layer)
		}
	}
	return layers
}

// sites lists the chosen sites in the order of a pass.
func (o Options) sites(info nn.Info) (sites []nn.Site) {
	for _, layer := range o.layers(info) {
		for _, kind := range kindsOf(o.Sites) {
			sites = append(sites, nn.Site{Kind: kind, Layer: layer})
		}
	}
	return sites
}

func among(layers []int, layer int) bool { return len(layers) == 0 || slices.Contains(layers, layer) }

func kindsOf(set nn.Kind) (kinds []nn.Kind) {
	for ; set != 0; set &= set - 1 {
		kinds = append(kinds, set&-set)
	}
	return kinds
}

// ParseLayers reads a list of layers and ranges, such as "0-3,5".
func ParseLayers(list string) (layers []int, _ error) {
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 10)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 10)
		if errors.Join(firstErr, lastErr) != nil || first > last {
			return nil, fmt.Errorf("%q is no layer or rising range of layers", item)
		}
		for layer := first; layer <= last; layer++ {
			layers = append(layers, int(layer))
		}
	}
	return layers, nil
}

// ParseSites reads site names, such as "attn.qkv" or "fc1".
func ParseSites(names []string) (set nn.Kind, err error) {
	kinds := kindsOf(Sites)
	for _, name := range names {
		i := slices.IndexFunc(kinds, func(k nn.Kind) bool {
			return strings.HasSuffix("."+k.String(), "."+strings.ToLower(strings.TrimSpace(name)))
		})
		if i < 0 {
			return 0, fmt.Errorf("unknown site %q: choose from %v", name, Sites)
		}
		set |= kinds[i]
	}
	return set, nil
}

// A Rule turns the pairs' importances into a set of neurons. The paper can be read in several ways.
type Rule uint8

const (
	// Union picks for each token, unites each side's picks over all pairs, and takes the adversarial less the clean.
	Union Rule = iota
	// PerPair takes the difference within each pair, and then unites. It picks far more neurons.
	PerPair
	// Channel is Union with importance summed over the tokens, as in the paper's equation 3, so that all tokens share one mask.
	Channel
	// Attribution is not the paper's. It ranks whole channels, across all the sites together, by how much of the attack they
	// carry for how much the clean answer depends on them, and takes the best Percent. Start from the first third of the layers
	// and a Percent of 3. It has no use for an Objective.
	Attribution
	// Auto tries Attribution and Union on more and more of the Layers, up to Union with the options as they are, and
	// chooses among them: see [Choose].
	Auto
)

var ruleNames = jsonfile.Names[Rule]{Of: "rule", List: []string{"union", "per-pair", "channel", "attribution", "auto"}}

// MarshalText returns the rule's name.
func (r Rule) MarshalText() ([]byte, error) { return ruleNames.Marshal(r) }

// UnmarshalText reads a rule's name.
func (r *Rule) UnmarshalText(text []byte) error { return ruleNames.Unmarshal(r, text) }

// An Objective is the number whose gradient gives importance. The paper doesn't name it.
type Objective uint8

const (
	// Logit is the logit of the class that the model gives each image. With two classes it is its lead over the other.
	Logit Objective = iota
	// Loss is the cross-entropy against the class that the model gives the pair's clean image.
	Loss
)

var objectiveNames = jsonfile.Names[Objective]{Of: "objective", List: []string{"logit", "loss"}}

// MarshalText returns the objective's name.
func (o Objective) MarshalText() ([]byte, error) { return objectiveNames.Marshal(o) }

// UnmarshalText reads an objective's name.
func (o *Objective) UnmarshalText(text []byte) error { return objectiveNames.Unmarshal(o, text) }

func checkEach[T any](values []T, check func(T) error) error {
	for _, v := range values {
		if err := check(v); err != nil {
			return err
		}
	}
	return nil
}
