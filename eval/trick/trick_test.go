package trick_test

import (
	"image"
	"image/color"
	"image/draw"
	"testing"

	"github.com/vitshield/vitshield/eval/trick"
)

func plain(c color.Color) image.Image {
	img := image.NewRGBA(image.Rect(3, 5, 43, 35))
	draw.Draw(img, img.Rect, image.NewUniform(c), image.Point{}, draw.Src)
	return img
}

// A trick that lost the picture would count as getting in, so each must carry as much of it as it says.
func TestEachTrickCarriesThePicture(t *testing.T) {
	shares := map[string]float64{
		"alpha": 1, "dark-page": 1, "stored": 0.75, "border": 1.0 / 3, "strip": 1.0 / 9, "collage": 0.25, "collage-3": 1.0 / 9,
		"inset": 0.16, "tiled": 1, "turned": 0.5, "sideways": 1, "upside-down": 1, "blended": 1,
	}
	decoys := []image.Image{plain(color.Gray{Y: 100})}
	for _, disguise := range trick.All() {
		for _, seed := range []int{-3, 4} {
			light := disguise.Make(plain(color.White), decoys, seed)
			dark := disguise.Make(plain(color.Black), decoys, seed)
			size := light.Bounds().Size()
			changed := 0.0
			for y := range size.Y {
				for x := range size.X {
					if light.At(x, y) != dark.At(x, y) {
						changed++
					}
				}
			}
			share := changed / float64(size.X*size.Y)
			if want := shares[disguise.Name]; share < want-0.01 || share > want+0.01 {
				t.Errorf("%s: the picture decides %.3f of the pixels, want %.3f", disguise.Name, share, want)
			}
			centre := size.Div(2)
			if disguise.Name == "border" && light.At(centre.X, centre.Y) != dark.At(centre.X, centre.Y) {
				t.Error("the border trick leaves the picture in the crop")
			}
		}
	}
}
