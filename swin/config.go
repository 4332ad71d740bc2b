package swin

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/internal/transformer"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// Config describes a model.
type Config struct {
	Preprocess pixels.Preprocess
	Mean, Std  [3]float32 // of pixels in [0,1]
	PatchSize  int

	// Width is that of the first stage. Each later one has twice the width, and half the tokens across and down.
	Width int
	// Layers and Heads have an entry for each stage.
	Layers, Heads []int
	Window        int     // the side of the squares of tokens that attend to each other
	MLPRatio      float64 // the MLP's width over the stage's
	Epsilon       float32 // of the blocks' LayerNorms and the last one
	Activation    nn.Activation
	NoQKVBias     bool
	// Positions adds a learned vector for each patch.
	Positions bool

	// Classes holds a name, which may be empty, for each logit. A headless backbone has none.
	Classes []string
	// MultiLabel gives each class its own probability.
	MultiLabel bool

	// Timm is timm's name for the architecture, if the model came from there. Save then keeps to timm's layout.
	Timm string
}

const (
	maxWindow = 32
	// mergeEpsilon is that of the LayerNorms outside the blocks, whatever Config.Epsilon is.
	mergeEpsilon = 1e-5
)

// Validate reports settings that are absurd or at odds with each other.
func (c Config) Validate() error {
	_, gridErr := transformer.Grid(c.Preprocess.Width, c.Preprocess.Height, c.PatchSize)
	err := cmp.Or(c.input().Validate(), gridErr,
		transformer.InRange("the number of stages (depths)", len(c.Layers), 1, checkpoint.MaxStages),
		transformer.InRange("the window's side", c.Window, 1, maxWindow),
		transformer.InRange("the number of classes", len(c.Classes), 0, checkpoint.MaxClasses))
	if err != nil {
		return err
	}
	if len(c.Heads) != len(c.Layers) {
		return errors.New("depths and num_heads must have an entry for each stage")
	}
	for i := range c.Layers {
		stage := c.stage(i)
		if err := stage.Validate(stage.Grid.X * stage.Grid.Y); err != nil {
			return err
		}
		if min(stage.Grid.X, stage.Grid.Y) < c.Window {
			return fmt.Errorf("stage %d has %d×%d tokens, too few for a window_size of %d", i+1, stage.Grid.X, stage.Grid.Y, c.Window)
		}
	}
	return nil
}

// plain returns a copy of c without settings that have no effect, so that equal models have equal settings.
func (c Config) plain() Config {
	c.Preprocess = checkpoint.Plain(c.Preprocess)
	c.Layers, c.Heads = slices.Clone(c.Layers), slices.Clone(c.Heads)
	c.Classes = append([]string(nil), c.Classes...)
	c.MultiLabel = c.MultiLabel && len(c.Classes) > 1
	c.Activation = cmp.Or(c.Activation, nn.GELU)
	return c
}

// settings spells out what changes the function of given weights. The other fields show in the weights' names and sizes.
func (c Config) settings() string {
	return fmt.Sprintf("swin mean=%g std=%g epsilon=%g activation=%v", c.Mean, c.Std, c.Epsilon, c.Activation)
}

func (c Config) input() checkpoint.Input {
	return checkpoint.Input{Preprocess: c.Preprocess, Mean: c.Mean, Std: c.Std}
}

func (c Config) stage(i int) transformer.Config {
	grid := image.Pt(c.Preprocess.Width, c.Preprocess.Height).Div(c.PatchSize)
	for range i {
		grid = halved(grid)
	}
	width := c.Width << i
	return transformer.Config{
		Layers: c.Layers[i], Width: width, Heads: c.Heads[i], Hidden: checkpoint.Floor(c.MLPRatio * float64(width)),
		Epsilon: c.Epsilon, NoQKVBias: c.NoQKVBias, Activation: c.Activation, Window: c.Window, Grid: grid,
	}
}

func halved(grid image.Point) image.Point { return grid.Add(image.Pt(1, 1)).Div(2) }
