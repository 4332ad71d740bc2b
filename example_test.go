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
