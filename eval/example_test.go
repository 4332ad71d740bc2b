package eval_test

import (
	"context"
	"fmt"
	"image"
	"log"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/vitshieldtest"
)

func Example() {
	model := vitshieldtest.Model() // yours comes from vit.Load
	guard, err := detect.DefaultRegrid().Config(model)
	if err != nil {
		log.Fatal(err)
	}
	var images []eval.Image
	for i, img := range vitshieldtest.Images(30, 1) {
		open := func() (image.Image, error) { return img, nil }
		name := fmt.Sprintf("%d.png", i)
		images = append(images, eval.Image{Path: name, Name: name, Label: -1, Open: open})
	}
	results, err := eval.Run(context.Background(), eval.Suite{
		Model:   model,
		Images:  images,
		Sizes:   eval.Sizes{Calibration: 20, Test: 10},
		Guards:  []eval.Guard{{Name: "regrid", Config: guard}},
		Attacks: []eval.Attack{{Name: "fgsm", Method: attack.NewFGSM(8.0 / 255)}},
	}, eval.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("rates:", results.Rates, "attacked:", results.Through.Of)
	// Output: rates: [0.05] attacked: 10
}
