package pixels_test

import (
	"bytes"
	"fmt"
	"image"
	"log"

	"github.com/vitshield/vitshield/pixels"
)

func Example() {
	var upload bytes.Buffer
	if err := pixels.EncodePNG(&upload, image.NewGray(image.Rect(0, 0, 500, 375))); err != nil {
		log.Fatal(err)
	}
	img, err := pixels.Decode(&upload)
	if err != nil {
		log.Fatal(err)
	}

	// timm's ViT: the short side to 248, then the central 224 pixels.
	p := pixels.Preprocess{Width: 224, Height: 224, ShortSide: 248, Filter: pixels.Bicubic, RoundCrop: true}
	input, err := p.Apply(img)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(input.Bounds(), len(input.Pix))
	// Output: (0,0)-(224,224) 150528
}
