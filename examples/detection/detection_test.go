// Package detection is a test that fails when a guard flags too few attacks. Copy it, and point it at your own bundle and at
// photographs that it wasn't calibrated on:
//
//	go test ./examples/detection -v -args -bundle "$PWD/bundle" -photos "$PWD/photos" -levels 2 -floor 0.9
package detection

import (
	"flag"
	"os"
	"testing"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vitshieldtest"
)

var (
	bundleFlag = flag.String("bundle", "", "a `folder` from vitshield pack (default a tiny guard)")
	photosFlag = flag.String("photos", "", "a `folder` of clean images (default synthetic pictures)")
	levels     = flag.Int("levels", 16, "the attack's budget, in 255ths")
	floor      = flag.Float64("floor", 0.8, "the lowest share of successful attacks that must be flagged")
	ceiling    = flag.Float64("ceiling", 0.25, "the highest share of clean images that may be flagged")
)

// fewestAttacks keeps a rate from resting on a handful of images.
const fewestAttacks = 10

func TestDetectionRate(t *testing.T) {
	bundle, photos := *bundleFlag, *photosFlag
	if bundle == "" && photos == "" {
		bundle = vitshieldtest.BundleFolder(t)
		photos = vitshieldtest.Folder(t, vitshieldtest.Images(30, 2))
	}
	guard, err := detect.Open(os.DirFS(bundle))
	vitshieldtest.Check(t, err)

	c := measure(t, guard, photos)
	t.Logf("flagged %d of %d attacks, and %d of %d clean images", c.caught, c.attacks, c.falseAlarms, c.clean)
	if c.attacks < fewestAttacks {
		t.Fatalf("only %d attacks fooled the model: give more photographs or a larger budget", c.attacks)
	}
	if float64(c.caught) < *floor*float64(c.attacks) {
		t.Errorf("the detection rate is below %g", *floor)
	}
	// Without this, a guard that flagged everything would pass.
	if float64(c.falseAlarms) > *ceiling*float64(c.clean) {
		t.Errorf("the rate of false alarms is above %g", *ceiling)
	}
}

type counts struct{ clean, falseAlarms, attacks, caught int }

// measure checks each photograph before and after an attack. Only attacks that fool the model count.
func measure(t *testing.T, guard *detect.Guard, photos string) counts {
	var c counts
	tape := nn.NewTape(t.Context())
	pgd := attack.NewPGD(float32(*levels) / 255)
	for photo, err := range dataset.Images([]string{photos}, dataset.Options{}) {
		vitshieldtest.Check(t, err)
		seed := nn.SeedFor(uint64(c.clean), "") // so that the test repeats; a service calls Check
		before, err := guard.CheckSeeded(t.Context(), photo, &seed)
		vitshieldtest.Check(t, err)
		c.clean++
		if before.Flagged {
			c.falseAlarms++
		}

		attacked, err := attack.Run(tape, pgd, guard.Config().Model, photo, -1, attack.AtFile)
		vitshieldtest.Check(t, err)
		if !attacked.Fooled() {
			continue
		}
		after, err := guard.CheckSeeded(t.Context(), attacked.Image, &seed)
		vitshieldtest.Check(t, err)
		c.attacks++
		if after.Flagged {
			c.caught++
		}
	}
	return c
}
