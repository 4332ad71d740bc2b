// Package vitshieldtest gives tests and examples a tiny model, synthetic pictures and a guard, none of which needs a network.
//
// The model is untrained. It shows that code works, and says nothing about how well a real model is protected.
package vitshieldtest

import (
	"context"
	"image"
	"iter"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/vit"
)

// Model returns a classifier of 32×32 pixels with three layers and ten classes. Its weights are the same each time.
func Model() *vit.Model { return testmodel.NewViT() }

// Images returns n smooth pictures, from 32 to 63 pixels a side. A larger n only adds to the list.
func Images(n int, seed uint64) []image.Image { return testmodel.Images(n, seed) }

// Clean yields n pictures to calibrate on, as dataset.Images would from a folder. They are those of Images(n, 1).
func Clean(n int) iter.Seq2[image.Image, error] { return testmodel.Stream(Images(n, 1)) }

// Guard returns a guard on Model. It flags a tenth of the pictures from Images, so that a few give both verdicts.
func Guard() (*detect.Guard, error) {
	bundle, err := newBundle()
	if err != nil {
		return nil, err
	}
	return bundle.Calibration.Guard(bundle.Models, detect.Options{FPR: bundle.FPR})
}

// SaveBundle writes the same guard as a bundle, into a new or empty folder.
func SaveBundle(dir string) error {
	bundle, err := newBundle()
	if err != nil {
		return err
	}
	return bundle.Save(dir)
}

func newBundle() (*detect.Bundle, error) {
	preset := detect.Preset{Name: "default-quick", Method: detect.DefaultRegrid()}
	models := detect.Models{Classifier: Model()}
	options := detect.CalibrateOptions{Seed: new(uint64(1))}
	calibration, err := preset.Calibrate(context.Background(), models, Clean(99), options)
	if err != nil {
		return nil, err
	}
	return &detect.Bundle{Models: models, Calibration: calibration, FPR: 0.1}, nil
}
