// Package hidden measures how much of a picture an image's transparency keeps from a viewer on a white page. It reads only
// pixels, and runs no model.
package hidden

import (
	"context"
	"image"
	"image/color"
	"math"

	"github.com/vitshield/vitshield/pixels"
)

const (
	// side is the size at which an image is measured. It is small enough to blend dithered or interleaved pixels, as an eye does.
	side = 128
	// An image is judged in blocks, this many across, of at least minBlock pixels a side.
	blocks   = 16
	minBlock = 4
	// minDetail is the root mean square from which a block's detail counts.
	minDetail = 2.5 / 255
	// maxOutline is the root mean square of the alpha channel's detail up to which a block holds no outline.
	maxOutline = 0.03
	// minSide is the side below which an image is too small to hide a picture.
	minSide = 25
)

// Findings says where an image has detail that it doesn't show on white.
type Findings struct {
	// OnDark is the share of the image that has such detail on a dark page. The outline of a white logo doesn't count.
	OnDark float64
	// Stored is the share that has such detail in the colours of its transparent pixels.
	Stored float64
	// Solid is the share of the image that is opaque, or nearly.
	Solid float64
	// Continuous means that the stored colours run on across the edge of the visible ones, as when a mask was laid over a photograph.
	Continuous bool
}

// Measure compares an image on white, on black and with its alpha dropped.
func Measure(ctx context.Context, img image.Image) (Findings, error) {
	views := []image.Image{
		pixels.OnBackground(img, color.White), pixels.OnBackground(img, color.Black), pixels.StoredColours(img),
	}
	size := img.Bounds().Size()
	if min(size.X, size.Y) < minSide {
		return Findings{}, nil
	}
	shrink := pixels.Preprocess{Width: min(size.X, side), Height: min(size.Y, side), Filter: pixels.Bilinear}
	var small [3]*pixels.Image
	for i, view := range views {
		var err error
		small[i], err = shrink.ApplyContext(ctx, view)
		if err != nil {
			return Findings{}, err
		}
	}
	return compare(brightness(small[0]), brightness(small[1]), small[2]), nil
}

func compare(onWhite, onBlack plane, stored *pixels.Image) Findings {
	clearness := onWhite.minus(onBlack) // 1 − alpha
	shown, dark, kept := onWhite.detail(), onBlack.detail(), brightness(stored).detail()
	outline := clearness.detail()

	var f Findings
	all := onWhite.blocks()
	for _, block := range all {
		if clearness.share(block, isTranslucent) >= 0.9 && unexplained(block, dark, shown) >= minDetail {
			f.OnDark += 1 / float64(len(all))
		}
		// Along an outline the stored colours always jump, from the shape's own to whatever fills the rest.
		even := outline.dot(block, outline) <= maxOutline*maxOutline
		textured := kept.share(block, isVisible) >= 0.6
		if even && textured && unexplained(block, kept, shown) >= minDetail {
			f.Stored += 1 / float64(len(all))
		}
	}
	f.Solid = clearness.share(clearness.bounds(), isSolid)
	f.Continuous = continuous(stored, clearness)
	return f
}

func isVisible(detail float64) bool        { return math.Abs(detail) >= minDetail/4 }
func isSolid(clearness float64) bool       { return clearness <= 0.25 }
func isTranslucent(clearness float64) bool { return clearness > 0.02 && clearness < 0.98 }

// unexplained returns the root mean square of what is left of a block once the best multiple of another plane is taken from it.
func unexplained(block image.Rectangle, p, by plane) float64 {
	// Without this bound, a picture that is too faint to see would explain itself.
	const maxGain = 4
	own, shared, other := p.dot(block, p), p.dot(block, by), by.dot(block, by)
	gain := min(max(shared/(other+1e-12), -maxGain), maxGain)
	return math.Sqrt(max(own-2*gain*shared+gain*gain*other, 0))
}

// continuous reports whether the stored colours change about as much across the visible part's edge as they do elsewhere.
func continuous(stored *pixels.Image, clearness plane) bool {
	var across, elsewhere mean
	for _, step := range []image.Point{{X: 2}, {Y: 2}} {
		for y := range stored.Height - step.Y {
			for x := range stored.Width - step.X {
				change := colourDistance(colourAt(stored, x, y), colourAt(stored, x+step.X, y+step.Y))
				if (clearness.at(x, y) < 0.5) != (clearness.at(x+step.X, y+step.Y) < 0.5) {
					across.add(change)
				} else {
					elsewhere.add(change)
				}
			}
		}
	}
	return across.count > 0 && across.value() <= 1.6*elsewhere.value()
}

func colourDistance(a, b []float32) (sum float64) {
	for i := range a {
		sum += math.Abs(float64(a[i] - b[i]))
	}
	return sum
}

type mean struct{ sum, count float64 }

func (m *mean) add(v float64) {
	m.sum += v
	m.count++
}

func (m *mean) value() float64 { return m.sum / m.count }
