package eval

import (
	"bytes"
	"image"
	"image/jpeg"
	"math/rand/v2"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// A harmlessChange is something that happens to images with no attacker about. Its name is stored, so it holds its settings.
type harmlessChange struct {
	name  string
	apply func(img image.Image, random *rand.Rand) (image.Image, error)
}

var harmlessChanges = []harmlessChange{
	{"JPEG quality 50", recompress},
	{"blur to half size", blur},
	{"noise of ±8/255", addNoise},
}

func (c harmlessChange) of(p picture, seed uint64) picture {
	original, k := p.open, keyOf(c.name, p.key, seed)
	p.key, p.open = k, func() (image.Image, error) {
		img, err := original()
		if err != nil {
			return nil, err
		}
		return c.apply(img, rand.New(rand.NewChaCha8(nn.SeedFor(seed, string(k)))))
	}
	return p
}

func recompress(img image.Image, _ *rand.Rand) (image.Image, error) {
	var file bytes.Buffer
	if err := jpeg.Encode(&file, img, &jpeg.Options{Quality: 50}); err != nil {
		return nil, err
	}
	return pixels.Decode(&file)
}

func blur(img image.Image, _ *rand.Rand) (image.Image, error) {
	size := img.Bounds().Size()
	half, err := pixels.Preprocess{Width: (size.X + 1) / 2, Height: (size.Y + 1) / 2}.Apply(img)
	if err != nil {
		return nil, err
	}
	whole, err := pixels.Preprocess{Width: size.X, Height: size.Y}.Apply(half)
	if err != nil {
		return nil, err
	}
	return whole.Round(), nil
}

func addNoise(img image.Image, random *rand.Rand) (image.Image, error) {
	noisy := pixels.FromImage(img)
	for i, v := range noisy.Pix {
		noisy.Pix[i] = min(max(v+float32(random.IntN(17)-8)/255, 0), 1)
	}
	return noisy.Round(), nil
}
