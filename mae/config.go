package mae

import (
	"cmp"
	"fmt"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/internal/transformer"
	"github.com/vitshield/vitshield/pixels"
)

// Config describes a masked autoencoder.
type Config struct {
	// Preprocess gives the model's size, and how a picture is brought to it for training.
	Preprocess pixels.Preprocess
	Mean, Std  [3]float32 // of pixels in [0,1]; the model reads and predicts normalised ones
	PatchSize  int

	Encoder, Decoder Stack
	Epsilon          float32 // LayerNorm's
	NoQKVBias        bool

	// MaskRatio records the share of patches hidden in training. It doesn't bind a Recovery.
	MaskRatio float64
}

// Stack is the size of the encoder or of the decoder.
type Stack struct {
	Layers, Width, Heads int
	Hidden               int // the MLP's width
}

// Validate reports settings that are absurd or at odds with each other.
func (c Config) Validate() error {
	if err := c.input().Validate(); err != nil {
		return err
	}
	grid, err := transformer.Grid(c.Preprocess.Width, c.Preprocess.Height, c.PatchSize)
	if err != nil {
		return err
	}
	if grid.X*grid.Y < 2 {
		return fmt.Errorf("the input is one patch of %d pixels a side: an MAE needs some to hide and some to show", c.PatchSize)
	}
	if !(c.MaskRatio >= 0 && c.MaskRatio <= 1) {
		return fmt.Errorf("the mask ratio is %g, not from 0 to 1", c.MaskRatio)
	}
	tokens := 1 + grid.X*grid.Y
	if err = c.blocks(c.Decoder).Validate(tokens); err != nil {
		err = fmt.Errorf("in the decoder, %w", err)
	}
	return cmp.Or(c.blocks(c.Encoder).Validate(tokens), err)
}

// settings spells out what changes the function of given weights. The other fields show in the weights' names and sizes.
func (c Config) settings() string {
	return fmt.Sprintf("mae mean=%g std=%g patch=%d heads=%d,%d epsilon=%g size=%dx%d",
		c.Mean, c.Std, c.PatchSize, c.Encoder.Heads, c.Decoder.Heads, c.Epsilon, c.Preprocess.Width, c.Preprocess.Height)
}

func (c Config) input() checkpoint.Input {
	return checkpoint.Input{Preprocess: c.Preprocess, Mean: c.Mean, Std: c.Std}
}

func (c Config) blocks(s Stack) transformer.Config {
	return transformer.Config{Layers: s.Layers, Width: s.Width, Heads: s.Heads, Hidden: s.Hidden, Epsilon: c.Epsilon, NoQKVBias: c.NoQKVBias}
}
