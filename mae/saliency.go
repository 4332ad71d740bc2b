package mae

import (
	"cmp"
	"image"
	"slices"

	"github.com/vitshield/vitshield/internal/jsonfile"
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

var maskingNames = jsonfile.Names[Masking]{Of: "masking", List: []string{"random", "salient", "non-salient"}}

func (k Masking) String() string { return maskingNames.Name(k) }

// MarshalText returns the masking's name.
func (k Masking) MarshalText() ([]byte, error) { return maskingNames.Marshal(k) }

// UnmarshalText reads a masking's name.
func (k *Masking) UnmarshalText(text []byte) error { return maskingNames.Unmarshal(k, text) }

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
