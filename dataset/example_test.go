package dataset_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"log"
	"os"
	"testing/fstest"

	"github.com/vitshield/vitshield/dataset"
)

func ExampleWalk() {
	dir, err := os.MkdirTemp("", "pets")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	var file bytes.Buffer
	err = png.Encode(&file, image.NewGray(image.Rect(0, 0, 4, 4)))
	if err != nil {
		log.Fatal(err)
	}
	err = os.CopyFS(dir, fstest.MapFS{"cat/tom.png": {Data: file.Bytes()}, "dog/rex.png": {Data: file.Bytes()}})
	if err != nil {
		log.Fatal(err)
	}

	options := dataset.Options{Labels: true, Classes: []string{"dog", "cat"}}
	for sample, err := range dataset.Walk([]string{dir}, options) {
		if err != nil {
			log.Fatal(err)
		}
		img, err := sample.Open()
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(sample.Name, sample.Class, sample.Label, img.Bounds().Size())
	}
	// Output:
	// tom.png cat 1 (4,4)
	// rex.png dog 0 (4,4)
}
