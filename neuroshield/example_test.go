package neuroshield_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/neuroshield"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vitshieldtest"
)

func Example() {
	ctx, model := context.Background(), vitshieldtest.Model() // or vit.Load, or any nn.Model
	tape := nn.NewTape(ctx)
	pairs := func(yield func(neuroshield.Pair, error) bool) {
		for _, img := range vitshieldtest.Images(4, 1) {
			if !yield(neuroshield.MakePair(tape, attack.NewPGD(4.0/255), model, img, -1, attack.AtInput)) {
				return
			}
		}
	}
	shield, err := neuroshield.Fit(ctx, model, pairs, neuroshield.DefaultOptions())
	if err != nil {
		log.Fatal(err)
	}
	shielded, err := shield.Wrap(model)
	if err != nil {
		log.Fatal(err)
	}
	_, err = nn.Classify(tape, shielded, vitshieldtest.Images(1, 2)[0])
	fmt.Println(shielded.Info().Hooks == shield.String(), err)
	// Output: true <nil>
}
