package segment

import (
	"image"
	"image/color"
	"image/draw"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/vitshield/vitshield/eval/trick"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/pixels"
)

var pictures = testmodel.Images(9, 3)

func resized(t *testing.T, img image.Image, size image.Point) *image.RGBA {
	small, err := pixels.Preprocess{Width: size.X, Height: size.Y}.Apply(img)
	if err != nil {
		t.Fatal(err)
	}
	return small.Round()
}

func marked(parts []Part) []Part {
	return slices.DeleteFunc(parts, func(p Part) bool { return p.Guess })
}

// difference returns the mean difference of a colour, in levels.
func difference(t *testing.T, a, b image.Image) float64 {
	x, y := resized(t, a, image.Pt(16, 16)), resized(t, b, image.Pt(16, 16))
	sum := 0
	for i := 0; i < len(x.Pix); i += 4 {
		sum += distance(x.Pix[i:], y.Pix[i:])
	}
	return float64(sum) / (3 * 16 * 16)
}

func TestADisguisedPictureIsAmongTheParts(t *testing.T) {
	undone := []string{"border", "strip", "collage", "collage-3", "inset", "tiled", "turned"}
	for _, disguise := range trick.All() {
		if !slices.Contains(undone, disguise.Name) {
			continue
		}
		for seed := range 2 {
			img := disguise.Make(pictures[0], pictures[1:], 2+seed).(*image.RGBA)
			nearest := math.Inf(1)
			for _, part := range marked(Parts(img)) {
				nearest = min(nearest, difference(t, part.Of(img), pictures[0]))
			}
			if nearest > 6 {
				t.Errorf("%s, seed %d: the nearest part is %.1f levels from the picture", disguise.Name, seed, nearest)
			}
		}
	}
}

func TestATilingWithoutSeamsIsFound(t *testing.T) {
	framed := image.NewRGBA(image.Rect(0, 0, 100, 100))
	for y := range 100 {
		for x := range 100 {
			glow := uint8(max(0, 255-6*math.Hypot(float64(x-50), float64(y-50))))
			framed.SetRGBA(x, y, color.RGBA{glow, glow, 0, 255})
		}
	}
	tiles := image.NewRGBA(image.Rect(0, 0, 300, 400))
	for i := range 12 {
		draw.Draw(tiles, framed.Rect.Add(image.Pt(i%3, i/3).Mul(100)), framed, image.Point{}, draw.Src)
	}
	if parts := Parts(tiles); !slices.Contains(parts, Part{Rect: framed.Rect}) {
		t.Errorf("the parts are %v", parts)
	}
}

func TestAPlainPictureHasOnlyItsQuarters(t *testing.T) {
	for i, picture := range pictures {
		parts := Parts(resized(t, picture, image.Pt(300, 224)))
		if len(parts) != 4 || len(marked(parts)) != 0 {
			t.Errorf("picture %d has the parts %v", i, parts)
		}
	}
}

func TestPartsCoverTheImageWithinTheirBound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []image.Point{{1, 1}, {1, 32}, {3, 2}, {7, 5}, {81, 41}, {99, 199}, {400, 400}, {1920, 60}} {
		img := image.NewRGBA(image.Rectangle{Max: size})
		for y := 0; y < size.Y; y += 45 {
			for x := 0; x < size.X; x += 45 {
				shade := color.RGBA{uint8(random.Uint32()), uint8(random.Uint32()), uint8(random.Uint32()), 255}
				draw.Draw(img, image.Rect(x, y, x+45, y+45), image.NewUniform(shade), image.Point{}, draw.Src)
			}
		}
		parts := Parts(img)
		if len(parts) > MaxParts {
			t.Errorf("%v: %d parts", size, len(parts))
		}
		seen := image.NewAlpha(img.Rect)
		for _, part := range parts {
			if part.Degrees == 0 {
				draw.Draw(seen, part.Of(img).Bounds(), image.Opaque, image.Point{}, draw.Src)
			}
		}
		if !seen.Opaque() {
			t.Errorf("%v: the parts %v leave pixels out", size, parts)
		}
	}
	if CheckSize(image.Pt(33, 1)) == nil || CheckSize(image.Pt(1, 32)) != nil {
		t.Error("the limit on the aspect isn't 32")
	}
}
