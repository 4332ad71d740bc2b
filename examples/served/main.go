// Served guards a model that another runtime serves over HTTP. Detection works; gradient attacks and shields are refused.
//
//	go run ./examples/served model.json clean-photos/ photo.jpg
//
// model.json describes the model:
//
//	{"url": "http://localhost:8000/v2/models/pets/infer", "id": "pets-3", "classes": ["cat", "dog"], "features": 768,
//	 "preprocess": {"width": 224, "height": 224, "filter": "bilinear"}}
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/pixels"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: served MODEL_JSON CLEAN_FOLDER IMAGE")
	}
	ctx := context.Background()
	img, err := pixels.Open(os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	guard, err := newGuard(ctx, os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	verdict, err := guard.Check(ctx, img)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: flagged=%t\n", verdict.Name, verdict.Flagged)
}

func newGuard(ctx context.Context, modelFile, cleanFolder string) (*detect.Guard, error) {
	text, err := os.ReadFile(modelFile)
	if err != nil {
		return nil, err
	}
	model := new(served)
	if err := json.Unmarshal(text, model); err != nil {
		return nil, fmt.Errorf("%s: %w", modelFile, err)
	}
	if len(model.Classes) == 0 || model.Features <= 0 {
		return nil, fmt.Errorf(`%s lacks the model's "classes" or its number of "features"`, modelFile)
	}
	// With no inner layer to read, regrid compares the final features alone.
	config, err := detect.DefaultRegrid().Config(model)
	if err != nil {
		return nil, err
	}
	calibration, err := detect.Calibrate(ctx, config, dataset.Images([]string{cleanFolder}, dataset.Options{}), detect.CalibrateOptions{})
	if err != nil {
		return nil, err
	}
	return detect.New(config, calibration, detect.Options{})
}
