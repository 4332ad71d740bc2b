package vitshield_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/vitshieldtest"
)

// This example downloads ViT-B/16 (346 MB) the first time that it runs.
func Example() {
	ctx := context.Background()
	guard, err := vitshield.Load(ctx, vitshield.Options{})
	if err != nil {
		log.Fatal(err)
	}
	img, err := pixels.Open("photo.jpg")
	if err != nil {
		log.Fatal(err)
	}
	verdict, err := guard.Check(ctx, img)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(verdict.Name, verdict.Passed())
}

// A bundle, which "vitshield pack" writes, needs no network. This one holds a tiny model.
func ExampleLoad_bundle() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "bundle")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	err = vitshieldtest.SaveBundle(dir)
	if err != nil {
		log.Fatal(err)
	}

	guard, err := vitshield.Load(ctx, vitshield.Options{Bundle: dir})
	if err != nil {
		log.Fatal(err)
	}
	verdict, err := guard.Check(ctx, vitshieldtest.Images(1, 2)[0])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s, checked at %g%% false alarms\n", verdict.Name, 100*guard.FPR())
	// Output: deer, checked at 10% false alarms
}
