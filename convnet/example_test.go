package convnet_test

import (
	"context"
	"fmt"
	"image"
	"log"
	"os"

	"github.com/vitshield/vitshield/convnet"
	"github.com/vitshield/vitshield/nn"
)

// The folder is a tiny stand-in for a download of timm/resnet18.a1_in1k.
func Example() {
	ctx := context.Background()
	model, err := convnet.Load(ctx, os.DirFS("testdata/resnet18"), nn.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	t := nn.NewTape(ctx)
	x := t.Watch(t.Input(image.NewGray(image.Rect(0, 0, 64, 48)), model.Info().Preprocess))
	if err := t.Backward(nn.CrossEntropyLoss(t, model, x, []int{2})); err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Info().Layers, "blocks; a gradient of shape", t.Grad(x).Shape())
	// Output: 6 blocks; a gradient of shape [1 41 41 3]
}
