package vit_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vit"
)

func Example() {
	ctx := context.Background()
	folder, img := testmodel.Fixture("vit"), testmodel.Images(1, 1)[0] // or os.DirFS and pixels.Open

	model, err := vit.Load(ctx, folder, nn.LoadOptions{Precision: nn.F32})
	if err != nil {
		log.Fatal(err)
	}
	prediction, err := nn.Classify(nn.NewTape(ctx), model, img)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %.2f\n", prediction.Name, prediction.Confidence)
	// Output: ant 0.67
}
