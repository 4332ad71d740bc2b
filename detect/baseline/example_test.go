package baseline_test

import (
	"context"
	"fmt"
	"image"
	"log"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/detect/baseline"
	"github.com/vitshield/vitshield/internal/testmodel"
)

// Any detectors can vote, and the vote is calibrated as a whole.
func Example() {
	ctx, warp := context.Background(), detect.DefaultWarp()
	config := detect.Config{Model: testmodel.NewViT(), Rule: detect.Vote(2), Detectors: []detect.Detector{
		baseline.FeatureSqueezing{}, baseline.Divergence{View: warp, Temperature: 10}, baseline.ReconstructionLoss{View: warp},
	}}
	clean := func(yield func(image.Image, error) bool) {
		for _, img := range testmodel.Images(19, 1) {
			if !yield(img, nil) {
				return
			}
		}
	}
	calibration, err := detect.Calibrate(ctx, config, clean, detect.CalibrateOptions{FPR: 0.05})
	if err != nil {
		log.Fatal(err)
	}
	guard, err := detect.New(config, calibration, detect.Options{FPR: 0.05})
	if err != nil {
		log.Fatal(err)
	}
	verdict, err := guard.Check(ctx, testmodel.Images(1, 2)[0])
	fmt.Println(len(verdict.Scores), "scores, error:", err)
	// Output: 3 scores, error: <nil>
}
