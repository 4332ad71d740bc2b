package eval

import (
	"image"
	"math/rand/v2"

	"github.com/vitshield/vitshield/internal/damage"
	"github.com/vitshield/vitshield/nn"
)

// A harmlessChange is something that happens to images with no attacker about. Its name is stored, so it holds its settings.
type harmlessChange struct {
	name  string
	apply damage.Change
}

var harmlessChanges = []harmlessChange{
	{"JPEG quality 90", damage.JPEG(90)},
	{"JPEG quality 75", damage.JPEG(75)},
	{"JPEG quality 30", damage.JPEG(30)},
	{"blur to a third of the size", damage.Blur(1.0 / 3)},
	{"noise of σ = 8/255", damage.Noise(8.0/255, 0)},
	{"a quarter of the light, with noise of σ = 2/255", damage.Tone(0.25, 1).Then(damage.Noise(2.0/255, 0))},
	{"sharpening and stronger colours", damage.Sharpen(1).Then(damage.Saturate(1.4))},
	{"shrinking to 96 pixels", damage.Shrink(96)},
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
