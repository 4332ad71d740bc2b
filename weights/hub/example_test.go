package hub_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vitshield/vitshield/weights"
	"github.com/vitshield/vitshield/weights/hub"
)

func ExampleClient_Open() {
	// A name such as "google/vit-base-patch16-224" is downloaded once; a local folder is used as it is.
	files, err := hub.FromEnv().Open(context.Background(), "../testdata")
	if err != nil {
		log.Fatal(err)
	}
	checkpoint, err := weights.Open(files)
	if err != nil {
		log.Fatal(err)
	}
	defer checkpoint.Close()
	fmt.Println(checkpoint.Shape("f32"))
	// Output: [3 5] true
}
