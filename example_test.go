package vitshield_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/pixels"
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
	guard, err := vitshield.Load(ctx, vitshield.Options{Bundle: "detect/testdata/v1/vitguard-f32"})
	if err != nil {
		log.Fatal(err)
	}
	img, err := pixels.Open("cmd/vitshield/demo.jpg")
	if err != nil {
		log.Fatal(err)
	}
	verdict, err := guard.Check(ctx, img)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s, checked at %g%% false alarms\n", verdict.Name, 100*guard.FPR())
	// Output: dog, checked at 5% false alarms
}
