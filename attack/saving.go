package attack

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"math/rand/v2"

	"github.com/vitshield/vitshield/internal/damage"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// Saving is what happens to an attacked image on its way to the model, in the order of the fields. Zero skips a stage.
type Saving struct {
	Scale float64 `key:"scale" help:"resize the result by this factor"`
	Noise float64 `key:"noise" help:"add Gaussian noise of this deviation to the result, as 4/255"`
	JPEG  int     `key:"jpeg" help:"save the result as a JPEG file of this quality" min:"1"`
}

// Validate refuses settings that are out of range.
func (s Saving) Validate() error {
	switch {
	case !(s.Scale >= 0 && s.Scale <= 4):
		return fmt.Errorf("the scale is a factor up to 4, such as 0.5, and can't be %g", s.Scale)
	case !(s.Noise >= 0 && s.Noise < 1):
		return fmt.Errorf("the noise is in pixel units, from 0 to 1: for 8-bit levels, write %g/255", s.Noise)
	case s.JPEG < 0 || s.JPEG > 100:
		return fmt.Errorf("the JPEG quality must be from 1 to 100, not %d", s.JPEG)
	}
	return nil
}

// SavingOf returns the result of a's method Saving, or the zero Saving if it has none. [Run] applies it.
func SavingOf(a Attack) Saving {
	if s, ok := a.(interface{ Saving() Saving }); ok {
		return s.Saving()
	}
	return Saving{}
}

// apply returns the image as it will be read back, and its file if that is a JPEG.
func (s Saving) apply(img image.Image, random *rand.Rand) (saved *image.RGBA, file []byte, err error) {
	if s.Scale != 0 {
		img, err = damage.Scale(s.Scale, pixels.Bicubic)(img, random)
	}
	if s.Noise != 0 && err == nil {
		img, err = damage.Noise(s.Noise, 0)(img, random)
	}
	if s.JPEG != 0 && err == nil {
		var encoded bytes.Buffer
		err = jpeg.Encode(&encoded, img, &jpeg.Options{Quality: s.JPEG})
		file = encoded.Bytes()
	}
	if file != nil && err == nil {
		img, err = pixels.Decode(bytes.NewReader(file))
	}
	if err != nil {
		return nil, nil, fmt.Errorf("saving the result: %w", err)
	}
	saved, err = pixels.ToRGBA(img)
	return saved, file, err
}

// Saved is any attack followed by saving or touching its result, which the attack doesn't foresee. [Run] returns and
// judges the image as saved.
type Saved struct {
	Attack Attack
	As     Saving
}

// Goal returns the goal of the attack within. Its budget holds until the image is saved.
func (s Saved) Goal() Goal { return GoalOf(s.Attack) }

// Saving returns As. An attack that writes a JPEG file of its own still does, unless As names another quality.
func (s Saved) Saving() Saving {
	if s.As.JPEG == 0 {
		s.As.JPEG = SavingOf(s.Attack).JPEG
	}
	return s.As
}

// Identity names the attack and all its settings.
func (s Saved) Identity() string { return setting.Identity("saved", s) }

// Perturb implements [Attack], but only under [Run]: a batch of model inputs is never a file.
func (s Saved) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if s.Attack == nil || sceneOf(m).file == nil {
		return errors.New("a Saved needs an attack, and works only under Run")
	}
	return s.Attack.Perturb(t, dst, m, x, y)
}
