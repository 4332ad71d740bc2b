package fit

import (
	"image"
	"math/rand/v2"

	"github.com/vitshield/vitshield/internal/damage"
	"github.com/vitshield/vitshield/pixels"
)

// CleanClass is that of an image as it came.
const CleanClass = "clean"

const (
	noisyClass           = "noisy"
	noisyCompressedClass = "noisy and compressed"
)

// drawChange draws something that happens to images on their way, whether or not they were attacked.
func drawChange(r *rand.Rand, size image.Point, p pixels.Preprocess) (class string, change damage.Change) {
	noise := func(most float64) damage.Change {
		return damage.Noise(between(r, 1, most)/255, oneOf(r, 0, 0, r.Float64()))
	}
	jpeg := func(least int) damage.Change { return damage.JPEG(least + r.IntN(96-least)) }
	dark := damage.Tone(between(r, 0.12, 0.6), between(r, 1, 1.6))
	// Loss of detail is measured against what the model can see.
	visible := min(1, float64(min(p.Width, p.Height))/float64(min(size.X, size.Y)))
	switch r.IntN(14) {
	case 0, 1, 2: // as most uploads are saved
		return "compressed", jpeg(65)
	case 3:
		return "compressed", jpeg(15)
	case 4:
		return "compressed", damage.Fit(p).Then(jpeg(20)) // the blocks then lie on the model's own grid
	case 5:
		return "compressed", damage.Scale(visible*between(r, 0.35, 1), pixels.Bicubic).Then(jpeg(30))
	case 6:
		return noisyClass, noise(14)
	case 7:
		return noisyClass, dark.Then(noise(6))
	case 8:
		return noisyClass, damage.Fit(p).Then(noise(10))
	case 9:
		return noisyCompressedClass, oneOf(r, noise(14), dark.Then(noise(8))).Then(jpeg(30))
	case 10:
		return "soft", damage.Blur(visible * between(r, 0.2, 0.8))
	case 11:
		return "soft", damage.Scale(visible*between(r, 0.25, 0.9), oneOf(r, pixels.Bilinear, pixels.Bicubic))
	case 12:
		return "toned", oneOf(r, dark, dark, damage.Saturate(0))
	}
	return "toned", oneOf(r, damage.Sharpen(between(r, 0.5, 2)), damage.Saturate(between(r, 1.2, 2)),
		damage.Tone(between(r, 1, 1.6), between(r, 0.5, 1)))
}
