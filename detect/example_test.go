package detect_test

import (
	"context"
	"fmt"
	"image"
	"log"
	"math/rand/v2"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/vitshieldtest"
)

// A host calibrates a preset on its own model and clean images, and then checks images from any goroutine.
func Example() {
	ctx := context.Background()
	models := detect.Models{Classifier: vitshieldtest.Model()} // or vit.Load
	clean := vitshieldtest.Clean(99)                           // or dataset.Images
	// These settings need the fewest images. PresetByName gives the full presets.
	preset := detect.Preset{Name: "default-quick", Method: detect.DefaultRegrid()}
	calibration, err := preset.Calibrate(ctx, models, clean, detect.CalibrateOptions{})
	if err != nil {
		log.Fatal(err)
	}
	guard, err := calibration.Guard(models, detect.Options{FPR: 0.01})
	if err != nil {
		log.Fatal(err)
	}

	verdict, err := guard.Check(ctx, vitshieldtest.Images(1, 2)[0])
	fmt.Println(len(verdict.Scores), "scores, error:", err)
	verdict, _ = guard.Check(ctx, image.NewRGBA(image.Rectangle{}))
	fmt.Println("an empty image passes:", verdict.Passed())
	// Output:
	// 2 scores, error: <nil>
	// an empty image passes: false
}

// A host asks now and then whether its images are still like those that the guard was calibrated on.
func ExampleGuard_Drift() {
	guard, err := vitshieldtest.Guard() // calibrated on smooth pictures
	if err != nil {
		log.Fatal(err)
	}
	random := rand.NewChaCha8([32]byte{})
	for range 50 {
		grainy := image.NewGray(image.Rect(0, 0, 32, 32))
		_, _ = random.Read(grainy.Pix)
		if _, err := guard.Check(context.Background(), grainy); err != nil {
			log.Fatal(err)
		}
	}
	drift := guard.Drift()
	fmt.Printf("of %d images, at most %d should be flagged; drifted: %t\n", drift.Checked, drift.Max, drift.Drifted())
	// Output: of 50 images, at most 16 should be flagged; drifted: true
}
