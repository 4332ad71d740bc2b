package hub_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vitshield/vitshield/weights"
	"github.com/vitshield/vitshield/weights/hub"
)

func ExampleClient_Open() {
	// A name is downloaded once, and this one takes 47 MB. A local folder is used as it is.
	files, err := hub.FromEnv().Open(context.Background(), "timm/resnet18.a1_in1k")
	if err != nil {
		log.Fatal(err)
	}
	checkpoint, err := weights.Open(files)
	if err != nil {
		log.Fatal(err)
	}
	defer checkpoint.Close()
	fmt.Println(checkpoint.Shape("fc.weight"))
}
