// Package defence holds the rivals and controls that NeuroShield is compared with, and measures their accuracy side by side.
//
// A [Defence] is any way to label an image. [Of] makes one from a model, which may be shielded, adversarially fine-tuned or wrapped
// by [JPEG], and [Smoothing.Defence] from randomized smoothing.
package defence

import (
	"image"

	"github.com/vitshield/vitshield/nn"
)

// Abstain is the label of a defence that declines to answer. It never counts as right.
const Abstain = -1

// A Defence labels an image, and leaves nothing on the tape. It must be safe for concurrent use, with a tape for each goroutine.
type Defence func(t *nn.Tape, img image.Image) (label int, err error)

// Of returns the defence that takes a model's answer as it is.
func Of(m nn.Model) Defence {
	return func(t *nn.Tape, img image.Image) (int, error) {
		p, err := nn.Classify(t, m, img)
		return p.Label, err
	}
}
