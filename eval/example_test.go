package eval_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/internal/testmodel"
)

func Example() {
	model := testmodel.NewViT() // yours comes from vit.Load
	guard, err := detect.DefaultRegrid().Config(model)
	if err != nil {
		log.Fatal(err)
	}
	results, err := eval.Run(context.Background(), eval.Suite{
		Model:   model,
		Images:  named(testmodel.Images(30, 1)),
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
