// Detector adds a detector of its own, in blur.go, to the built-in ones, calibrates them together, and checks an image.
//
//	go run ./examples/detector my-model/ clean-photos/ photo.jpg
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/vit"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: detector MODEL_FOLDER CLEAN_FOLDER IMAGE")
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
	fmt.Printf("%s: flagged=%t %v\n", verdict.Name, verdict.Flagged, verdict.Scores)
}

func newGuard(ctx context.Context, checkpoint, cleanFolder string) (*detect.Guard, error) {
	model, err := vit.Load(ctx, os.DirFS(checkpoint), nn.LoadOptions{})
	if err != nil {
		return nil, err
	}
	config, err := detect.DefaultRegrid().Config(model)
	if err != nil {
		return nil, err
	}
	// The rule is calibrated as a whole, so one more detector brings no more false alarms.
	config.Detectors, config.Rule = append(config.Detectors, blur{factor: 2}), detect.Any

	// A service would do this once, and keep the result with Calibration.Save and detect.OpenCalibration.
	calibration, err := detect.Calibrate(ctx, config, dataset.Images([]string{cleanFolder}, dataset.Options{}), detect.CalibrateOptions{})
	if err != nil {
		return nil, err
	}
	return detect.New(config, calibration, detect.Options{})
}
