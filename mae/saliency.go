package mae

import (
	"cmp"
	"fmt"
	"image"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/nn"
)

// Masking is how a Recovery chooses the patches to hide. Only Random is a secret from an attacker; the others give the same mask
// for every view of an image.
type Masking uint8

const (
	// Random hides patches uniformly.
	Random Masking = iota
	// Salient hides the patches that the saliency model's class token attends to most in its last layer: the foreground.
	Salient
	// NonSalient hides those that it attends to least.
	NonSalient
)

var maskingNames = []string{"random", "salient", "non-salient"}

func (k Masking) String() string {
	if int(k) >= len(maskingNames) {
		return fmt.Sprintf("Masking(%d)", k)
	}
	return maskingNames[k]
}

// MarshalText returns the masking's name.
func (k Masking) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a masking's name.
func (k *Masking) UnmarshalText(text []byte) error {
	i := slices.Index(maskingNames, strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("unknown masking %q: use %s", text, strings.Join(maskingNames, ", "))
	}
	*k = Masking(i)
	return nil
}

// sortBySaliency puts first the patches to hide. The saliency model sees all of x, uncropped, so that its map lies over the MAE's grid.
func (r Recovery) sortBySaliency(t *nn.Tape, x nn.Tensor, patches []int) {
	defer t.Rewind(t.Mark())
	info, resizer, trace := r.Saliency.Info(), &r.Model.resizer, t.Trace(nn.Probs)
	trace.Need = nn.PrefixTokens
	x = resizer.resize(t, x.Detach(), image.Pt(info.Preprocess.Width, info.Preprocess.Height))
	r.Saliency.Forward(t, x, nn.Probe{Hook: trace, Depth: info.Layers})
	if t.Err() != nil {
		return
	}
	row, grid := t.Index(t.Mean(trace.At(nn.Probs, info.Layers-1), 1), 1, 0), info.Tokens.Grid
	row = t.Slice(row, 1, info.Tokens.Prefix, row.Dim(1)).Reshape(1, grid.Y, grid.X, 1)
	saliency := resizer.resize(t, row, r.Model.grid()).Data
	slices.SortStableFunc(patches, func(a, b int) int { return cmp.Compare(saliency[a], saliency[b]) })
	if r.Masking == Salient {
		slices.Reverse(patches)
	}
}
