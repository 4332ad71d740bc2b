package testmodel

import (
	"image"
	"iter"
	"math"
	"math/rand/v2"
)

// Images returns smooth 8-bit pictures, from 32 to 63 pixels a side. A larger n only adds to the list.
func Images(n int, seed uint64) []image.Image {
	random, images := rand.New(rand.NewPCG(seed, 0)), make([]image.Image, n)
	for i := range images {
		img := image.NewRGBA(image.Rect(0, 0, 32+random.IntN(32), 32+random.IntN(32)))
		for i := range img.Pix {
			img.Pix[i] = 255
		}
		for channel := range 3 {
			paintWaves(img, channel, random)
		}
		images[i] = img
	}
	return images
}

// Stream yields images as a walk over files would.
func Stream(images []image.Image) iter.Seq2[image.Image, error] {
	return func(yield func(image.Image, error) bool) {
		for _, img := range images {
			if !yield(img, nil) {
				return
			}
		}
	}
}

// paintWaves fills a channel with a level plus two slow waves.
func paintWaves(img *image.RGBA, channel int, random *rand.Rand) {
	level, size := 0.3+0.4*random.Float64(), img.Rect.Size()
	var waves [2]struct{ across, down, phase float64 }
	for i := range waves {
		waves[i].across, waves[i].down, waves[i].phase = 5*random.NormFloat64(), 5*random.NormFloat64(), 2*math.Pi*random.Float64()
	}
	for y := range size.Y {
		for x := range size.X {
			v := level
			for _, w := range waves {
				v += 0.14 * math.Sin(w.across*float64(x)/float64(size.X)+w.down*float64(y)/float64(size.Y)+w.phase)
			}
			img.Pix[img.PixOffset(x, y)+channel] = uint8(math.Round(255 * v))
		}
	}
}
