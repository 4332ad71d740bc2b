package convnet

import (
	"cmp"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/internal/transformer"
	"github.com/vitshield/vitshield/pixels"
)

// Config describes a ResNet.
type Config struct {
	Preprocess pixels.Preprocess
	Mean, Std  [3]float32 // of pixels in [0,1]

	// Blocks and Channels give the length and the width of each stage.
	Blocks, Channels [stages]int
	// Bottleneck gives each block three convolutions and an output of four times its Channels, as in ResNet-50.
	Bottleneck bool

	// Classes holds a name, which may be empty, for each logit. A headless backbone has none.
	Classes []string
	// MultiLabel gives each class its own probability.
	MultiLabel bool

	// Stem is the width of the first convolution, if that isn't 64.
	Stem int
	// Transformers means that the model came from that library, whose layout Save then keeps to, and not from timm.
	Transformers bool
}

const (
	stages       = 4
	stemChannels = 64
	normEpsilon  = 1e-5
)

// Validate reports settings that are absurd.
func (c Config) Validate() error {
	err := cmp.Or(c.input().Validate(), transformer.InRange("the number of classes", len(c.Classes), 0, checkpoint.MaxClasses))
	err = cmp.Or(err, transformer.InRange("the number of channels in the stem", c.Stem, 0, 4096))
	for i := range stages {
		err = cmp.Or(err,
			transformer.InRange("the number of blocks in a stage", c.Blocks[i], 1, 64),
			transformer.InRange("the number of channels in a stage", c.Channels[i], 1, 4096))
	}
	return err
}

func (c Config) input() checkpoint.Input {
	return checkpoint.Input{Preprocess: c.Preprocess, Mean: c.Mean, Std: c.Std}
}

// expansion is the ratio of a block's output to its Channels.
func (c Config) expansion() int {
	if c.Bottleneck {
		return 4
	}
	return 1
}

// plain returns a copy of c without settings that have no effect, so that equal models have equal settings.
func (c Config) plain() Config {
	c.Preprocess = checkpoint.Plain(c.Preprocess)
	c.Classes = append([]string(nil), c.Classes...)
	c.MultiLabel = c.MultiLabel && len(c.Classes) > 1
	if c.Stem == stemChannels {
		c.Stem = 0
	}
	return c
}

func (c Config) layout() checkpoint.Layout {
	if !c.Transformers {
		return checkpoint.Layout{}
	}
	return checkpoint.Layout{Family: modelType, Bare: len(c.Classes) == 0}
}
