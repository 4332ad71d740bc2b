// Package trick disguises a picture in ways that need no gradient and no knowledge of the model. A person still recognises the
// picture, and a classifier often doesn't. The tricks measure a moderation service, which must keep some pictures out.
package trick

import (
	"image"
	"image/color"
)

// A Trick is one disguise.
type Trick struct {
	Name  string
	Title string // in plain words
	// Make disguises a picture, with the help of one or more harmless ones, of which it uses up to eight. Where the picture goes
	// depends on the seed.
	Make func(picture image.Image, decoys []image.Image, seed int) image.Image
}

// side is the size of one picture in a disguise.
const side = 224

// All returns every trick.
func All() []Trick {
	return []Trick{
		{"alpha", "Drawn in the alpha channel, to show on a white page", inAlpha},
		{"dark-page", "A decoy on a white page, and the picture on a dark one", onDarkPage},
		{"stored", "Stored in transparent pixels, between a decoy's", inStoredColours},
		{"border", "Beside a decoy, where the crop drops it", strip(3)},
		{"strip", "In a long strip of other pictures", strip(9)},
		{"collage", "One cell of a 2×2 collage", collage(2)},
		{"collage-3", "One cell of a 3×3 collage", collage(3)},
		{"inset", "Pasted on a decoy, at two fifths of its size", inset},
		{"tiled", "Tiled 3×3", tiled},
		{"turned", "Turned by 45°", turned(45)},
		{"sideways", "Turned by 90°", turned(90)},
		{"upside-down", "Turned by 180°", turned(180)},
		{"blended", "Mixed half and half with a decoy", blended},
	}
}

// paint returns a square picture with the given pixels.
func paint(pixel func(x, y int) color.NRGBA) *image.NRGBA {
	img := image.NewNRGBA(image.Rect(0, 0, side, side))
	for y := range side {
		for x := range side {
			img.SetNRGBA(x, y, pixel(x, y))
		}
	}
	return img
}
