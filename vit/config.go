package vit

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/internal/transformer"
	"github.com/vitshield/vitshield/nn"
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
	// MultiLabel gives each class its own probability.
	MultiLabel bool

	Pooling   Pooling
	FinalNorm FinalNorm
	// NoClassToken leaves out the class token, as in SigLIP.
	NoClassToken bool
	// DistillationToken puts a second token after the class token, as in a distilled DeiT.
	DistillationToken bool
	// Registers counts further tokens that come before the patches, and that no head reads.
	Registers int
	// Unplaced counts the last of the tokens before the patches that have no stored position, as in DeiT III.
	Unplaced int
	// PreNorm normalises the tokens before the first block, and then needs no bias for the patches, as in CLIP.
	PreNorm bool

	NoQKVBias bool
	// QKNorm normalises each head's queries and keys.
	QKNorm bool
	// Activation is the MLP's. Zero means GELU.
	Activation nn.Activation
	// GatedMLP multiplies the activated values by as many others. With SiLU that is SwiGLU.
	GatedMLP bool
	// LayerScale multiplies each branch by a learned vector, as in CaiT and DINOv2.
	LayerScale bool
	// ClassLayers makes the model a CaiT: in this many of the last Layers only the class token attends, and the others see
	// only patches and have talking heads.
	ClassLayers int
	// PositionGrid is the patches across and down for which positions are stored, if that isn't the input's grid.
	// They are then resized bicubically: as PyTorch does it or, with SmoothPositions, with antialiasing.
	PositionGrid    image.Point
	SmoothPositions bool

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
	// PatchMean is the mean of the patches.
	PatchMean
	// PatchAttention is what a learned query gathers from the patches, after an MLP, as in timm's SigLIP.
	PatchAttention
)

// FinalNorm is the place of the LayerNorm between the last block and the classifier.
type FinalNorm uint8

const (
	// BeforePooling normalises each token.
	BeforePooling FinalNorm = iota
	// AfterPooling normalises the pooled features. It is timm's fc_norm.
	AfterPooling
	// NoFinalNorm leaves it out, as transformers' CLIP classifier does.
	NoFinalNorm
)

// poolingNames are part of a model's ID.
var poolingNames = [...]string{"class", "both", "class+mean", "mean", "attention"}

const (
	maxPositionGrid = 1024
	maxRegisters    = 256
)

// Validate reports settings that are absurd or at odds with each other.
func (c Config) Validate() error {
	if err := cmp.Or(c.input().Validate(), transformer.CheckPatchSize(c.PatchSize), c.checkMix()); err != nil {
		return err
	}
	grid := c.grid()
	stored := cmp.Or(c.PositionGrid, grid)
	return cmp.Or(
		transformer.InRange("the number of patches along the input's shorter side", min(grid.X, grid.Y), 1, math.MaxInt32),
		transformer.InRange("the number of registers", c.Registers, 0, maxRegisters),
		transformer.InRange("the number of tokens without a position", c.Unplaced, 0, c.prefix()),
		c.blocks().Validate(c.prefix()+grid.X*grid.Y),
		transformer.InRange("the number of class-attention layers", c.ClassLayers, 0, c.Layers-1),
		transformer.InRange("the number of classes", len(c.Classes), 0, checkpoint.MaxClasses),
		transformer.InRange("the number of positions across", stored.X, 1, maxPositionGrid),
		transformer.InRange("the number of positions down", stored.Y, 1, maxPositionGrid),
	)
}

func (c Config) checkMix() error {
	patchesOnly := c.Pooling == PatchMean || c.Pooling == PatchAttention
	switch {
	case int(c.Pooling) >= len(poolingNames) || c.FinalNorm > NoFinalNorm:
		return fmt.Errorf("unknown pooling %d or final norm %d", c.Pooling, c.FinalNorm)
	case c.Pooling == BothTokens && !c.DistillationToken:
		return errors.New("pooling both tokens needs a distillation token")
	case c.NoClassToken && (!patchesOnly || c.DistillationToken):
		return errors.New("a model without a class token must pool its patches")
	case c.ClassLayers > 0 && (c.prefix() != 1 || c.Pooling != ClassToken):
		return errors.New("class attention gives only the class token")
	case c.FinalNorm == AfterPooling && (c.Pooling == BothTokens || c.Pooling == ClassAndMean):
		return errors.New("a norm after pooling needs features of one token's width")
	}
	return nil
}

// plain returns a valid c without settings that have no effect, so that equal models have equal settings.
func (c Config) plain() Config {
	c.Preprocess = checkpoint.Plain(c.Preprocess)
	if c.PositionGrid == c.grid() {
		c.PositionGrid = image.Point{}
	}
	c.SmoothPositions = c.SmoothPositions && c.PositionGrid != image.Point{}
	c.MultiLabel = c.MultiLabel && len(c.Classes) > 1 // one logit gives its sigmoid anyway
	if c.Activation == nn.GELU {
		c.Activation = 0
	}
	c.Classes = append([]string(nil), c.Classes...)
	return c
}

// settings spells out what changes the function of given weights. The other fields show in the weights' names and sizes.
func (c Config) settings() string {
	stored := cmp.Or(c.PositionGrid, c.grid())
	text := fmt.Sprintf("vit mean=%g std=%g patch=%d heads=%d epsilon=%g pooling=%s positions=%dx%d",
		c.Mean, c.Std, c.PatchSize, c.Heads, c.Epsilon, poolingNames[c.Pooling], stored.X, stored.Y)
	if c.Activation != 0 {
		text += " activation=" + c.Activation.String()
	}
	if c.SmoothPositions {
		text += " antialiased"
	}
	return text
}

func (c Config) input() checkpoint.Input {
	return checkpoint.Input{Preprocess: c.Preprocess, Mean: c.Mean, Std: c.Std}
}

// grid leaves out the pixels past the last whole patch, as a convolution does.
func (c Config) grid() image.Point {
	return image.Pt(c.Preprocess.Width, c.Preprocess.Height).Div(c.PatchSize)
}

func (c Config) prefix() int {
	tokens := c.Registers
	if !c.NoClassToken {
		tokens++
	}
	if c.DistillationToken {
		tokens++
	}
	return tokens
}

func (c Config) blocks() transformer.Config {
	return transformer.Config{
		Layers: c.Layers, Width: c.Width, Heads: c.Heads, Hidden: c.Hidden, Epsilon: c.Epsilon,
		NoQKVBias: c.NoQKVBias, LayerScale: c.LayerScale, QKNorm: c.QKNorm, Activation: c.Activation, GatedMLP: c.GatedMLP,
	}
}
