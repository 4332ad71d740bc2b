package baseline_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/detect/baseline"
	"github.com/vitshield/vitshield/vitshieldtest"
)

// Any detectors can vote, and the vote is calibrated as a whole.
func Example() {
	ctx, warp := context.Background(), detect.DefaultWarp()
	config := detect.Config{Model: vitshieldtest.Model(), Rule: detect.Vote(2), Detectors: []detect.Detector{
		baseline.FeatureSqueezing{}, baseline.Divergence{View: warp, Temperature: 10}, baseline.ReconstructionLoss{View: warp},
	}}
	calibration, err := detect.Calibrate(ctx, config, vitshieldtest.Clean(19), detect.CalibrateOptions{FPR: 0.05})
	if err != nil {
		log.Fatal(err)
	}
	guard, err := detect.New(config, calibration, detect.Options{FPR: 0.05})
	if err != nil {
		log.Fatal(err)
	}
	verdict, err := guard.Check(ctx, vitshieldtest.Images(1, 2)[0])
	fmt.Println(len(verdict.Scores), "scores, error:", err)
	// Output: 3 scores, error: <nil>
}
