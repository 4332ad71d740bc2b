package vit

import (
	"cmp"
	"errors"
	"fmt"
	"image"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/internal/transformer"
	"github.com/vitshield/vitshield/pixels"
)

// Config describes a model. A plain ViT leaves everything after Classes at zero.
type Config struct {
	Preprocess pixels.Preprocess
	Mean, Std  [3]float32 // of pixels in [0,1]
	PatchSize  int

	Layers, Width, Heads int
	Hidden               int     // the MLP's width
	Epsilon              float32 // LayerNorm's

	// Classes holds a name, which may be empty, for each logit. A headless backbone has none.
	Classes []string

	Pooling Pooling
	// DistillationToken puts a second token after the class token, as in a distilled DeiT.
	DistillationToken bool
	NoQKVBias         bool
	// LayerScale multiplies each branch by a learned vector, as in CaiT and DINOv2.
	LayerScale bool
	// ClassLayers makes the model a CaiT: in this many of the last Layers only the class token attends, and the others see
	// only patches and have talking heads.
	ClassLayers int
	// PositionGrid is the patches across and down for which positions are stored, if that isn't the input's grid.
	// They are then resized as transformers does it.
	PositionGrid image.Point

	// Timm is timm's name for the architecture, if the model came from there. Save then keeps to timm's layout.
	Timm string
}

// Pooling is what the classifier reads of the last block's output.
type Pooling uint8

const (
	// ClassToken is the class token alone.
	ClassToken Pooling = iota
	// BothTokens averages the logits of two heads, on the class token and on the distillation token. Without heads it averages the tokens.
	BothTokens
	// ClassAndMean is the class token followed by the mean of the patches, as in transformers' DINOv2.
	ClassAndMean
)

// poolingNames are part of a model's ID.
var poolingNames = [...]string{"class", "both", "class+mean"}

const maxPositionGrid = 1024

// Validate reports settings that are absurd or at odds with each other.
func (c Config) Validate() error {
	if err := c.input().Validate(); err != nil {
		return err
	}
	grid, err := transformer.Grid(c.Preprocess.Width, c.Preprocess.Height, c.PatchSize)
	if err != nil {
		return err
	}
	switch {
	case int(c.Pooling) >= len(poolingNames):
		return fmt.Errorf("unknown pooling %d", c.Pooling)
	case c.Pooling == BothTokens && !c.DistillationToken:
		return errors.New("pooling both tokens needs a distillation token")
	case c.ClassLayers > 0 && (c.DistillationToken || c.Pooling != ClassToken):
		return errors.New("class attention gives only the class token")
	}
	stored := cmp.Or(c.PositionGrid, grid)
	return cmp.Or(
		c.blocks().Validate(c.prefix()+grid.X*grid.Y),
		transformer.InRange("the number of class-attention layers", c.ClassLayers, 0, c.Layers-1),
		transformer.InRange("the number of classes", len(c.Classes), 0, checkpoint.MaxClasses),
		transformer.InRange("the number of positions across", stored.X, 1, maxPositionGrid),
		transformer.InRange("the number of positions down", stored.Y, 1, maxPositionGrid),
	)
}

// plain returns a valid c without settings that have no effect, so that equal models have equal settings.
func (c Config) plain() Config {
	c.Preprocess = checkpoint.Plain(c.Preprocess)
	if c.PositionGrid == c.grid() {
		c.PositionGrid = image.Point{}
	}
	c.Classes = append([]string(nil), c.Classes...)
	return c
}

// settings spells out what changes the function of given weights. The other fields show in the weights' names and sizes.
func (c Config) settings() string {
	stored := cmp.Or(c.PositionGrid, c.grid())
	return fmt.Sprintf("vit mean=%g std=%g patch=%d heads=%d epsilon=%g pooling=%s positions=%dx%d",
		c.Mean, c.Std, c.PatchSize, c.Heads, c.Epsilon, poolingNames[c.Pooling], stored.X, stored.Y)
}

func (c Config) input() checkpoint.Input {
	return checkpoint.Input{Preprocess: c.Preprocess, Mean: c.Mean, Std: c.Std}
}

func (c Config) grid() image.Point {
	return image.Pt(c.Preprocess.Width, c.Preprocess.Height).Div(c.PatchSize)
}

func (c Config) prefix() int {
	if c.DistillationToken {
		return 2
	}
	return 1
}

func (c Config) blocks() transformer.Config {
	return transformer.Config{
		Layers: c.Layers, Width: c.Width, Heads: c.Heads, Hidden: c.Hidden, Epsilon: c.Epsilon,
		NoQKVBias: c.NoQKVBias, LayerScale: c.LayerScale,
	}
}
