package detect_test

import (
	"context"
	"fmt"
	"image"
	"log"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
)

// A host calibrates a preset on its own model and clean images, and then checks images from any goroutine.
func Example() {
	ctx := context.Background()
	models := detect.Models{Classifier: testmodel.NewViT()} // or vit.Load
	clean := func(yield func(image.Image, error) bool) {
		for _, img := range testmodel.Images(99, 1) {
			if !yield(img, nil) {
				return
			}
		}
	}
	preset, err := detect.PresetByName("default")
	if err != nil {
		log.Fatal(err)
	}
	calibration, err := preset.Calibrate(ctx, models, clean, detect.CalibrateOptions{})
	if err != nil {
		log.Fatal(err)
	}
	guard, err := calibration.Guard(models, detect.Options{FPR: 0.01})
	if err != nil {
		log.Fatal(err)
	}

	verdict, err := guard.Check(ctx, testmodel.Images(1, 2)[0])
	fmt.Println(len(verdict.Scores), "scores, error:", err)
	verdict, _ = guard.Check(ctx, image.NewRGBA(image.Rectangle{}))
	fmt.Println("an empty image passes:", verdict.Passed())
	// Output:
	// 2 scores, error: <nil>
	// an empty image passes: false
}
