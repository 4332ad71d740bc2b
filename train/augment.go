package train

import (
	"image"
	"math/rand/v2"
	"slices"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// A glimpse is a random part of an image, perhaps mirrored. Each of its numbers is a share, so it fits any size.
type glimpse struct {
	side, stretch, left, top float64
	mirrored                 bool
}

func drawGlimpse(r *rand.Rand) glimpse {
	const leastSide, mostStretch = 0.55, 0.15
	return glimpse{
		side:     1 - (1-leastSide)*r.Float64(),
		stretch:  1 + mostStretch*(2*r.Float64()-1),
		left:     r.Float64(),
		top:      r.Float64(),
		mirrored: r.IntN(2) == 0,
	}
}

// of returns the part. A model that squashes an image sees all of it, and one that crops sees a square.
func (g glimpse) of(bounds image.Rectangle, p pixels.Preprocess) image.Rectangle {
	whole := bounds.Size()
	seen := whole
	if p.ShortSide != 0 {
		seen.X = min(whole.X, whole.Y)
		seen.Y = seen.X
	}
	width := min(whole.X, max(1, int(float64(seen.X)*g.side*g.stretch)))
	height := min(whole.Y, max(1, int(float64(seen.Y)*g.side/g.stretch)))
	left := int(g.left * float64(whole.X-width+1))
	top := int(g.top * float64(whole.Y-height+1))
	return image.Rect(left, top, left+width, top+height).Add(bounds.Min)
}

// glimpses is inputs with a fresh glimpse of each image.
func glimpses(t *nn.Tape, samples []dataset.Sample, items []int, p pixels.Preprocess) (nn.Tensor, []int) {
	drawn := make([]glimpse, len(items))
	for i := range drawn {
		drawn[i] = drawGlimpse(t.Rand())
	}
	squash := pixels.Preprocess{Width: p.Width, Height: p.Height, Filter: p.Filter, OnWhite: true}
	return viewedInputs(t, samples, items, p, func(i int, dst []float32, img image.Image) error {
		err := new(pixels.Resizer).Apply(dst, squash, pixels.Crop(img, drawn[i].of(img.Bounds(), p)))
		if drawn[i].mirrored {
			mirror(dst, p.Width)
		}
		return err
	})
}

func mirror(pix []float32, width int) {
	for row := range slices.Chunk(pix, 3*width) {
		slices.Reverse(row)
		for pixel := range slices.Chunk(row, 3) {
			slices.Reverse(pixel)
		}
	}
}
