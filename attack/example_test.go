package attack_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vitshieldtest"
)

func Example() {
	model, photo := vitshieldtest.Model(), vitshieldtest.Images(1, 1)[0] // any nn.Model, and any image.Image

	r, err := attack.Run(nn.NewTape(context.Background()), attack.NewPGD(16.0/255), model, photo, -1, attack.AtFile)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("fooled: %v, within %.0f/255\n", r.Fooled(), 255*r.LInf) // pixels.EncodePNG saves r.Image
	// Output: fooled: true, within 16/255
}
