package transformer

import (
	"cmp"
	"fmt"
	"image"

	"github.com/vitshield/vitshield/nn"
)

// Config is the shape of a stack of blocks.
type Config struct {
	Layers, Width, Heads, Hidden int
	Epsilon                      float32

	NoQKVBias    bool
	LayerScale   bool // each branch is multiplied by a learned vector
	TalkingHeads bool // heads are mixed before and after the softmax
	QKNorm       bool // each head's queries and keys are normalised

	Activation nn.Activation // the MLP's; zero means GELU
	GatedMLP   bool          // the first layer gives twice Hidden values, and the activated half multiplies the other

	// Window, if not zero, makes these Swin's blocks: tokens lie on the Grid and attend within squares of this side.
	Window int
	Grid   image.Point
}

// Limits on a shape. They also keep every tensor's size within a 32-bit int.
const (
	maxLayers    = 256
	maxWidth     = 8192
	maxHidden    = 4 * maxWidth
	maxPatchSize = 64
	maxAttention = 1 << 28 // values in one image's maps in one layer
)

// Validate reports an absurd shape for a sequence of the given length.
func (c Config) Validate(tokens int) error {
	err := cmp.Or(
		InRange("the number of layers", c.Layers, 1, maxLayers),
		InRange("the width", c.Width, 1, maxWidth),
		InRange("the number of heads", c.Heads, 1, c.Width),
		InRange("the MLP's width", c.Hidden, 1, maxHidden),
		InRange("the activation", int(c.Activation), 0, int(nn.ReLU)),
	)
	seen := cmp.Or(c.Window*c.Window, tokens)
	switch {
	case err != nil:
		return err
	case c.Width%c.Heads != 0:
		return fmt.Errorf("the width %d is not a multiple of the %d heads", c.Width, c.Heads)
	case !(c.Epsilon > 0 && c.Epsilon < 1):
		return fmt.Errorf("LayerNorm's epsilon is %g, not between 0 and 1", c.Epsilon)
	case float64(c.Heads)*float64(tokens)*float64(seen) > maxAttention:
		return fmt.Errorf("%d heads over %d tokens need more than 1 GiB for a layer's attention", c.Heads, tokens)
	}
	return nil
}

// Grid returns the patches across and down an image.
func Grid(width, height, patchSize int) (image.Point, error) {
	if err := CheckPatchSize(patchSize); err != nil {
		return image.Point{}, err
	}
	if width%patchSize != 0 || height%patchSize != 0 {
		return image.Point{}, fmt.Errorf("the input size %d×%d is not a multiple of the patch size %d", width, height, patchSize)
	}
	return image.Pt(width/patchSize, height/patchSize), nil
}

// CheckPatchSize reports an absurd side of a patch.
func CheckPatchSize(side int) error { return InRange("the patch size", side, 1, maxPatchSize) }

// InRange returns an error that names a setting unless it lies from lo to hi.
func InRange(what string, value, lo, hi int) error {
	if value < lo || value > hi {
		return fmt.Errorf("%s is %d, not from %d to %d", what, value, lo, hi)
	}
	return nil
}
