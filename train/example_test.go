package train_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/train"
	"github.com/vitshield/vitshield/vit"
)

// The backbone is a tiny stand-in for a download, and the images are a folder for each of three colours.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "colours")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	writeColours(dir, 20)

	backbone, err := vit.Load(ctx, os.DirFS("testdata/vit"), nn.LoadOptions{Precision: nn.F32})
	if err != nil {
		log.Fatal(err)
	}
	data, err := train.Gather([]string{dir}, train.DefaultDataOptions())
	if err != nil {
		log.Fatal(err)
	}
	model, err := train.Head(ctx, backbone, data, train.DefaultHeadOptions())
	if err != nil {
		log.Fatal(err)
	}
	accuracy, _, err := train.Accuracy(ctx, model, data.Test, 0, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Info().Classes, accuracy, "on", len(data.Test), "unseen images")
	// Output: [blue green red] 1 on 6 unseen images
}
