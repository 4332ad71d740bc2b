// Package train adapts models to the user's own images: a linear head on a frozen backbone, a whole classifier, with or without
// adversarial examples, and a masked autoencoder. All of them run on [nn.Fit].
//
// Each function leaves the model that it is given as it is, and returns a new one in float32, ready for Save. A transformer must be
// given in float32, so that no rounding reaches the result; Options.Precision chooses the arithmetic.
package train

import (
	"errors"
	"fmt"

	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
)

// A Model is a classifier that can be trained and saved.
type Model = models.Model

// Options says how to train. Start from the defaults for the job.
type Options struct {
	nn.FitOptions
	// Precision is that of the matrix products. The weights that are trained and returned are float32 whatever it is.
	Precision nn.Precision
	// Pass, if set, follows each pass over the images that is not a training step.
	Pass Pass
	// Work, if set, names a folder that keeps the results of those passes, as State does the steps'. The caller
	// removes it.
	Work string

	// Eps, if not zero, has Classifier train on adversarial images: Steps of PGD from a random start, within this L∞ budget.
	Eps   float32
	Steps int
	// MaskRatio is the share of the patches that MAE hides.
	MaskRatio float64
}

// A Pass hears that done of total images have been through a stage, such as "features".
type Pass func(stage string, done, total int)

// DefaultHeadOptions returns the settings for Head.
func DefaultHeadOptions() Options {
	o := Options{FitOptions: nn.DefaultFitOptions(1e-3)}
	o.Epochs, o.Batch, o.Chunk, o.Adam.Decay = 40, 32, 256, 1
	return o
}

// DefaultClassifierOptions returns the settings for Classifier, without adversarial images.
func DefaultClassifierOptions() Options {
	o := Options{FitOptions: nn.DefaultFitOptions(3e-5), Steps: 3}
	o.Epochs, o.Batch, o.Chunk, o.Adam.Decay = 3, 16, 4, 0.05
	return o
}

// DefaultMAEOptions returns the settings for MAE, which hide half of the patches as ViTGuard does. A fresh model needs a higher
// rate and many more epochs than one that is fine-tuned.
func DefaultMAEOptions(fresh bool) Options {
	o := Options{FitOptions: nn.DefaultFitOptions(3e-5), MaskRatio: 0.5}
	o.Epochs, o.Batch, o.Chunk, o.Adam.Beta2, o.Adam.Decay = 3, 16, 4, 0.95, 0.05
	if fresh {
		o.Epochs, o.Adam.Rate = 100, 2.5e-4
	}
	return o
}

// Validate returns an error if a setting is out of range.
func (o Options) Validate() error {
	if o.Precision == nn.Int8 {
		return errors.New("int8 is for inference: train in f32 or bf16")
	}
	if o.Eps != 0 && !(o.Eps > 0 && o.Eps < 1 && o.Steps > 0) {
		return fmt.Errorf("adversarial training needs a budget between 0 and 1 and at least one step, not %g and %d",
			o.Eps, o.Steps)
	}
	return o.FitOptions.Validate()
}

func (o Options) trainable() nn.LoadOptions {
	return nn.LoadOptions{Precision: o.Precision, Trainable: true}
}

// exact is how results are loaded.
var exact = nn.LoadOptions{Precision: nn.F32}
