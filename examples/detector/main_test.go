package main

import (
	"errors"
	"slices"
	"testing"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vitshieldtest"
)

func TestBlurFlagsNoiseOnSmoothImagesAndBindsItsSettings(t *testing.T) {
	guard, err := newGuard(t.Context(), vitshieldtest.ModelFolder(t), vitshieldtest.Folder(t, vitshieldtest.Images(99, 1)))
	vitshieldtest.Check(t, err)

	tape, seed := nn.NewTape(t.Context()), new(nn.Seed)
	tape.Seed(*seed)
	for i, photo := range vitshieldtest.Images(5, 2) {
		attacked, err := attack.Run(tape, attack.NewPGD(16.0/255), guard.Config().Model, photo, -1, attack.AtInput)
		vitshieldtest.Check(t, err)
		before, err := guard.CheckSeeded(t.Context(), photo, seed)
		vitshieldtest.Check(t, err)
		after, err := guard.CheckSeeded(t.Context(), attacked.Image, seed)
		vitshieldtest.Check(t, err)
		if !before.Passed() || after.Passed() || after.Scores["blur"] < 2*before.Scores["blur"] {
			t.Errorf("image %d: clean %+v, attacked %+v", i, before, after)
		}
	}

	other := guard.Config()
	other.Detectors = slices.Clone(other.Detectors)
	other.Detectors[len(other.Detectors)-1] = blur{factor: 4}
	if _, err := detect.New(other, guard.Calibration(), detect.Options{}); !errors.Is(err, detect.ErrMismatch) {
		t.Errorf("with another factor, the error is %v", err)
	}
}
