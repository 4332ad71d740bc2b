// Package damage does to images what cameras, editors and networks do, with no attacker about.
package damage

import (
	"bytes"
	"image"
	"image/jpeg"
	"math"
	"math/rand/v2"

	"github.com/vitshield/vitshield/pixels"
)

// A Change returns a new 8-bit image. Amounts are in [0,1] pixel units.
type Change func(img image.Image, random *rand.Rand) (image.Image, error)

// Then returns c followed by next.
func (c Change) Then(next Change) Change {
	return func(img image.Image, random *rand.Rand) (image.Image, error) {
		img, err := c(img, random)
		if err != nil {
			return nil, err
		}
		return next(img, random)
	}
}

// JPEG saves the image at a quality from 1 to 100, and reads it back.
func JPEG(quality int) Change {
	return func(img image.Image, _ *rand.Rand) (image.Image, error) {
		var file bytes.Buffer
		if err := jpeg.Encode(&file, img, &jpeg.Options{Quality: quality}); err != nil {
			return nil, err
		}
		return pixels.Decode(&file)
	}
}

// Fit gives the image as a model sees it.
func Fit(p pixels.Preprocess) Change {
	return func(img image.Image, _ *rand.Rand) (image.Image, error) {
		resized, err := p.Resize(img)
		if err != nil {
			return nil, err
		}
		return resized.Round(), nil
	}
}

// Scale multiplies both sides by a factor.
func Scale(factor float64, f pixels.Filter) Change {
	return func(img image.Image, random *rand.Rand) (image.Image, error) {
		size := img.Bounds().Size()
		side := func(n int) int { return max(1, int(math.Round(factor*float64(n)))) }
		return Fit(pixels.Preprocess{Width: side(size.X), Height: side(size.Y), Filter: f})(img, random)
	}
}

// Shrink brings the short side down to a length, unless it is shorter already.
func Shrink(side int) Change {
	return func(img image.Image, random *rand.Rand) (image.Image, error) {
		size := img.Bounds().Size()
		return Scale(min(1, float64(side)/float64(min(size.X, size.Y))), pixels.Bicubic)(img, random)
	}
}

// Blur keeps the image's size, and only the detail that a copy smaller by a factor below one can hold.
func Blur(factor float64) Change {
	return func(img image.Image, random *rand.Rand) (image.Image, error) {
		size := img.Bounds().Size()
		back := pixels.Preprocess{Width: size.X, Height: size.Y, Filter: pixels.Bicubic}
		return Scale(factor, pixels.Bilinear).Then(Fit(back))(img, random)
	}
}

// Sharpen adds a multiple of what Blur(0.5) takes away.
func Sharpen(amount float64) Change {
	return func(img image.Image, random *rand.Rand) (image.Image, error) {
		blurred, err := Blur(0.5)(img, random)
		if err != nil {
			return nil, err
		}
		sharp, soft := pixels.FromImage(img), pixels.FromImage(blurred)
		for i, v := range sharp.Pix {
			sharp.Pix[i] = clip(v + float32(amount)*(v-soft.Pix[i]))
		}
		return sharp.Round(), nil
	}
}

// Noise adds Gaussian noise of a deviation. A share of its variance, from 0 to 1, is common to a pixel's three channels.
func Noise(deviation, common float64) Change {
	own, shared := deviation*math.Sqrt(1-common), deviation*math.Sqrt(common)
	return eachPixel(func(rgb []float32, random *rand.Rand) {
		grey := shared * random.NormFloat64()
		for c := range rgb {
			rgb[c] += float32(grey + own*random.NormFloat64())
		}
	})
}

// Tone raises each 8-bit level to a power, and multiplies it by a gain.
func Tone(gain, power float64) Change {
	var curve [256]float32
	for level := range curve {
		curve[level] = float32(gain * math.Pow(float64(level)/255, power))
	}
	return eachPixel(func(rgb []float32, _ *rand.Rand) {
		for c, v := range rgb {
			rgb[c] = curve[uint8(min(max(v, 0), 1)*255+0.5)]
		}
	})
}

// Saturate multiplies the distance of each colour from grey.
func Saturate(factor float64) Change {
	return eachPixel(func(rgb []float32, _ *rand.Rand) {
		grey := (rgb[0] + rgb[1] + rgb[2]) / 3
		for c, v := range rgb {
			rgb[c] = grey + float32(factor)*(v-grey)
		}
	})
}

func eachPixel(edit func(rgb []float32, random *rand.Rand)) Change {
	return func(img image.Image, random *rand.Rand) (image.Image, error) {
		out := pixels.FromImage(img)
		for i := 0; i < len(out.Pix); i += 3 {
			rgb := out.Pix[i : i+3]
			edit(rgb, random)
			rgb[0], rgb[1], rgb[2] = clip(rgb[0]), clip(rgb[1]), clip(rgb[2])
		}
		return out.Round(), nil
	}
}

func clip(v float32) float32 { return min(max(v, 0), 1) }
