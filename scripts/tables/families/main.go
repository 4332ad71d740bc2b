// Families fits the default preset once for each family of attacks, with that family left out, and once with them all. The fits
// share one study, and all.json is what "vitshield calibrate --seed 1" writes.
//
// usage: families MODEL OUT_FOLDER CLEAN_IMAGES...
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
)

// leftOut gives each file the classes that its fit never sees.
var leftOut = map[string][]string{
	"all":              nil,
	"without-gradient": {"faint", "iterated", "one-step"},
	"without-sturdy":   {"diverse", "smooth"},
	"without-minimal":  {"least", "boundary"},
	"without-square":   {"squares"},
	"without-patch":    {"patch"},
	"without-transfer": {"convolutional transfer", "transformer transfer"},
}

func main() {
	if len(os.Args) < 4 {
		log.Fatal("usage: families MODEL OUT_FOLDER CLEAN_IMAGES...")
	}
	ctx, options := context.Background(), detect.CalibrateOptions{Seed: new(uint64(1))}
	preset := must(detect.PresetByName("default"))
	models := must(vitshield.OpenModels(ctx, vitshield.Options{Model: os.Args[1]}, preset))
	options.Surrogates = must(vitshield.OpenSurrogates(ctx, vitshield.Options{}, nil))
	study := must(preset.Study(ctx, models, dataset.Images(os.Args[3:], dataset.Options{}), options))
	for name, classes := range leftOut {
		if err := must(study.Calibration(ctx, classes...)).Save(filepath.Join(os.Args[2], name+".json")); err != nil {
			log.Fatal(err)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
