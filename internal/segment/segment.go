// Package segment finds the parts of an image that could be pictures of their own: the cells of a collage, the stretches of a long
// strip, and a picture that was turned. It reads only pixels, and runs no model.
package segment

import (
	"fmt"
	"image"
	"math"
	"slices"

	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
)

const (
	// MaxAspect is the most that an image's long side may be over its short one.
	MaxAspect = 32
	// MaxParts bounds what Parts returns.
	MaxParts = maxCells + quarterTurns + 2*MaxAspect

	stripAspect = 2 // from here on, an image is read as a row of pictures
)

// A Part is a rectangle of an image that has first been turned about its top left corner.
type Part struct {
	Rect    image.Rectangle
	Degrees float64 // clockwise
	// Guess means that little or nothing in the pixels marks the part out. Ordinary photographs have such parts.
	Guess bool
}

// CheckSize refuses an image that is past MaxAspect.
func CheckSize(size image.Point) error {
	if max(size.X, size.Y) > MaxAspect*min(size.X, size.Y) {
		return fmt.Errorf("it is %dx%d, and every part can be looked at only if one side is at most %d times the other",
			size.X, size.Y, MaxAspect)
	}
	return nil
}

// Parts returns parts that together cover an opaque image. Its bounds must start at zero and pass CheckSize.
func Parts(img *image.RGBA) []Part {
	size := img.Rect.Size()
	parts := slices.Concat(cells(img), unturned(img))
	if max(size.X, size.Y) >= stripAspect*min(size.X, size.Y) {
		return append(parts, stretches(size)...)
	}
	return append(parts, quarters(size)...)
}

// stretches covers a strip with squares that overlap by at least half.
func stretches(size image.Point) []Part {
	side := min(size.X, size.Y)
	spare := size.Sub(image.Pt(side, side))
	steps := (2*max(spare.X, spare.Y) + side - 1) / side
	var parts []Part
	for i := range steps + 1 {
		parts = append(parts, Part{Rect: image.Rect(0, 0, side, side).Add(spare.Mul(i).Div(steps))})
	}
	return parts
}

// quarters returns the four quarters of an image.
func quarters(size image.Point) []Part {
	half := size.Add(image.Pt(1, 1)).Div(2)
	far := size.Sub(half)
	var parts []Part
	for _, corner := range []image.Point{{}, {X: far.X}, {Y: far.Y}, far} {
		parts = append(parts, Part{Rect: image.Rectangle{Max: half}.Add(corner), Guess: true})
	}
	return parts
}

// Of returns the part's pixels. Those that lie outside the image are black.
func (p Part) Of(img *image.RGBA) image.Image {
	if p.Degrees == 0 {
		return img.SubImage(p.Rect)
	}
	turned := image.NewRGBA(p.Rect)
	sin, cos := math.Sincos(p.Degrees * math.Pi / 180)
	draw.ApproxBiLinear.Transform(turned, f64.Aff3{cos, -sin, 0, sin, cos, 0}, img, img.Rect, draw.Src, nil)
	return turned
}

// distance adds up the differences between two pixels' colours.
func distance(a, b []byte) int {
	return gap(a[0], b[0]) + gap(a[1], b[1]) + gap(a[2], b[2])
}

func gap(a, b byte) int { return int(max(a, b) - min(a, b)) }
