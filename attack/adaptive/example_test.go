package adaptive_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/attack/adaptive"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vitshieldtest"
)

func Example() {
	ctx, img := context.Background(), vitshieldtest.Images(1, 2)[0]
	guard, err := vitshieldtest.Guard() // or vitshield.Load
	if err != nil {
		log.Fatal(err)
	}
	result, err := attack.Run(nn.NewTape(ctx), adaptive.NewPGD(guard, 32.0/255), guard.Config().Model, img, -1, attack.AtFile)
	if err != nil {
		log.Fatal(err)
	}
	evasion, err := adaptive.Evade(ctx, guard, result.Image, result.Label, adaptive.EvadeOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("wrong and unflagged within 100 tries:", evasion.Within(100))
	// Output: wrong and unflagged within 100 tries: true
}
