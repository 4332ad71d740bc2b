package dataset_test

import (
	"fmt"
	"log"

	"github.com/vitshield/vitshield/dataset"
)

func ExampleWalk() {
	options := dataset.Options{Labels: true, Classes: []string{"light", "dark"}}
	for sample, err := range dataset.Walk([]string{"testdata/shades"}, options) {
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
	// black.png dark 1 (4,4)
	// white.png light 0 (4,4)
}
