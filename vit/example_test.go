package vit_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vit"
	"github.com/vitshield/vitshield/vitshieldtest"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "checkpoint")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	err = vitshieldtest.Model().Save(dir) // a stand-in for your own checkpoint folder
	if err != nil {
		log.Fatal(err)
	}
	img := vitshieldtest.Images(1, 1)[0] // or pixels.Open

	model, err := vit.Load(ctx, os.DirFS(dir), nn.LoadOptions{Precision: nn.F32})
	if err != nil {
		log.Fatal(err)
	}
	prediction, err := nn.Classify(nn.NewTape(ctx), model, img)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %.2f\n", prediction.Name, prediction.Confidence)
	// Output: deer 0.30
}
