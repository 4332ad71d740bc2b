package damage

import (
	"image"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/vitshield/vitshield/pixels"
)

func TestEachChangeDoesWhatItSays(t *testing.T) {
	grey := &pixels.Image{Pix: make([]float32, 3*120*80), Width: 120, Height: 80}
	for i := range grey.Pix {
		grey.Pix[i] = 0.5
	}
	noisy := Noise(0.1, 0)
	for name, c := range map[string]struct {
		change            Change
		size              image.Point
		mean, least, most float64 // of the values, and the bounds of their deviation
	}{
		"noise":        {noisy, image.Pt(120, 80), 0.5, 0.097, 0.103},
		"common noise": {Noise(0.1, 1).Then(Saturate(0)), image.Pt(120, 80), 0.5, 0.097, 0.103},
		"grey":         {noisy.Then(Saturate(0)), image.Pt(120, 80), 0.5, 0.055, 0.06},
		"tone":         {Tone(0.5, 2), image.Pt(120, 80), 0.125, 0, 1e-6},
		"blur":         {noisy.Then(Blur(0.25)), image.Pt(120, 80), 0.5, 0.005, 0.025},
		"sharpen":      {noisy.Then(Sharpen(1)), image.Pt(120, 80), 0.5, 0.15, 0.2},
		"jpeg":         {noisy.Then(JPEG(10)), image.Pt(120, 80), 0.5, 0.001, 0.05},
		"shrink":       {Shrink(40), image.Pt(60, 40), 0.5, 0, 1e-6},
		"no enlarging": {Shrink(96), image.Pt(120, 80), 0.5, 0, 1e-6},
	} {
		img, err := c.change(grey, rand.New(rand.NewPCG(1, 1)))
		if err != nil {
			t.Fatal(err)
		}
		var values []float64
		for _, v := range pixels.FromImage(img).Pix {
			values = append(values, float64(v))
		}
		if mean, deviation := stat.PopMeanStdDev(values, nil); img.Bounds().Size() != c.size || math.Abs(mean-c.mean) > 0.01 || deviation < c.least || deviation > c.most {
			t.Errorf("%s: size %v, mean %.3f, deviation %.3f", name, img.Bounds().Size(), mean, deviation)
		}
	}
}
