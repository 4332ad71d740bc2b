package defence_test

import (
	"context"
	"fmt"
	"image"
	"log"

	"github.com/vitshield/vitshield/defence"
	"github.com/vitshield/vitshield/vitshieldtest"
)

func Example() {
	model := vitshieldtest.Model() // or vit.Load, or any nn.Model
	compressed, err := defence.JPEG(model, 50)
	if err != nil {
		log.Fatal(err)
	}
	smoothing := defence.Smoothing{Sigma: 0.1, Draws: 20, Alpha: 0.01}
	defences := []defence.Defence{defence.Of(model), defence.Of(compressed), smoothing.Defence(model)}
	scores, err := defence.Measure(context.Background(), defences, func(yield func(defence.Case, error) bool) {
		for _, img := range vitshieldtest.Images(3, 1) {
			// A label of −1 stands for the first defence's answer.
			if !yield(defence.Case{Versions: []image.Image{img}, Label: -1}, nil) {
				return
			}
		}
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(scores), "defences; the bare model has", scores[0][0].Accuracy(), "percent")
	// Output: 3 defences; the bare model has 100 percent
}
