package convnet_test

import (
	"context"
	"fmt"
	"image"
	"log"

	"github.com/vitshield/vitshield/convnet"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/weights/hub"
)

// This example downloads ResNet-18 (47 MB) the first time that it runs.
func Example() {
	ctx := context.Background()
	folder, err := hub.FromEnv().Open(ctx, "timm/resnet18.a1_in1k")
	if err != nil {
		log.Fatal(err)
	}
	model, err := convnet.Load(ctx, folder, nn.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	t := nn.NewTape(ctx)
	x := t.Watch(t.Input(image.NewGray(image.Rect(0, 0, 64, 48)), model.Info().Preprocess))
	if err := t.Backward(nn.CrossEntropyLoss(t, model, x, []int{2})); err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Info().Layers, "blocks; a gradient of shape", t.Grad(x).Shape())
}
