package attack

import (
	"errors"
	"image"
	"math"
)

// level returns the 8-bit level that is nearest to a value in [0,1].
func level(v float32) int { return int(v*255 + 0.5) }

// roundInto rounds values in [0,1] into an image of their size, whose rows have no gaps.
func roundInto(img *image.RGBA, x []float32) {
	for pix := img.Pix; len(pix) >= 4 && len(x) >= 3; pix, x = pix[4:], x[3:] {
		pix[0], pix[1], pix[2], pix[3] = uint8(level(x[0])), uint8(level(x[1])), uint8(level(x[2])), 255
	}
}

// roundWithin moves adv to 8-bit levels that keep to the goal's budget around clean, which is on such levels already.
func roundWithin(adv, clean []float32, g Goal) error {
	reach, stretch := float32(1), float32(1)
	switch {
	case g.Eps > 0 && g.Norm == LInf:
		reach = float32(wholeLevels(g.Eps)) / 255
	case g.Eps > 0:
		stretch = fillingStretch(adv, clean, g.Eps)
	}
	for i, c := range clean {
		if math.IsNaN(float64(adv[i])) {
			return errors.New("the attack's result is not finite")
		}
		adv[i] = float32(stretchedLevel(c, clamp(adv[i]-c, -reach, reach), stretch)) / 255
	}
	return nil
}

func stretchedLevel(clean, change, stretch float32) int {
	return level(clamp(clean+change*stretch, 0, 1))
}

// fillingStretch returns the largest factor for a change that, once it is rounded, keeps it within eps and takes it no further in
// its direction than it went. Plain rounding would add to the length of a large change, and erase one that is spread thinly.
func fillingStretch(adv, clean []float32, eps float32) float32 {
	went := squaredDistance(adv, clean) * (1 + 1e-5)
	fits := func(stretch float32) bool {
		squares, along := int64(0), 0.0
		for i, c := range clean {
			d := stretchedLevel(c, adv[i]-c, stretch) - level(c)
			squares, along = squares+int64(d*d), along+float64(d)*float64(adv[i]-c)
		}
		return math.Sqrt(float64(squares))/255 <= float64(eps) && along/255 <= went
	}
	const most = 1 << 12
	lo, hi := float32(0), float32(1)
	for hi < most && fits(hi) {
		lo, hi = hi, 2*hi
	}
	for range 8 {
		if middle := (lo + hi) / 2; fits(middle) {
			lo = middle
		} else {
			hi = middle
		}
	}
	return lo
}

// norms measures the change between two images that are on 8-bit levels.
func norms(adv, clean []float32) (linf, l2 float64) {
	largest, squares := 0, int64(0)
	for i, c := range clean {
		d := level(adv[i]) - level(c)
		largest, squares = max(largest, d, -d), squares+int64(d*d)
	}
	return float64(largest) / 255, math.Sqrt(float64(squares)) / 255
}
