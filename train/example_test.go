package train_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"log"
	"os"
	"testing/fstest"

	"github.com/vitshield/vitshield/train"
	"github.com/vitshield/vitshield/vitshieldtest"
)

// The backbone is a tiny stand-in for a download, and the images are a folder for each of three colours.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "colours")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	err = os.CopyFS(dir, colourFolders())
	if err != nil {
		log.Fatal(err)
	}

	backbone := vitshieldtest.Model() // or vit.Load, in float32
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

// colourFolders returns 20 pictures of each of three colours, each with its own tint of that colour.
func colourFolders() fstest.MapFS {
	files := fstest.MapFS{}
	for channel, name := range []string{"red", "green", "blue"} {
		for i := range 20 {
			dot := image.NewRGBA(image.Rect(0, 0, 1, 1))
			copy(dot.Pix, []uint8{uint8(5 * i), uint8(5 * i), uint8(5 * i), 255})
			dot.Pix[channel] += 150
			var file bytes.Buffer
			_ = png.Encode(&file, dot) // a buffer takes every write
			files[fmt.Sprintf("%s/%d.png", name, i)] = &fstest.MapFile{Data: file.Bytes()}
		}
	}
	return files
}
