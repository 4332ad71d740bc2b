package vitshield_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

func TestAnotherModelNeedsItsOwnCalibration(t *testing.T) {
	dir := t.TempDir()
	if err := testmodel.NewViT().Save(dir); err != nil {
		t.Fatal(err)
	}
	_, err := vitshield.Load(t.Context(), vitshield.Options{Model: dir})
	if !errors.Is(err, detect.ErrMismatch) || !strings.Contains(err.Error(), "vitshield calibrate") {
		t.Errorf("error = %v", err)
	}
}

// The built-in calibrations must fit the published checkpoints, pass a photograph, and, for the default preset, flag an attack on it
// that was saved as JPEG.
func TestBuiltInGuards(t *testing.T) {
	testmodel.Real(t, vitshield.DefaultModel)
	photo, err := pixels.Open(filepath.Join("cmd", "vitshield", "demo.jpg"))
	if err != nil {
		t.Fatal(err)
	}
	var attacked attack.Result
	for _, precision := range []nn.Precision{nn.F32, nn.BF16, nn.Int8} {
		for _, preset := range detect.PresetNames() {
			if preset == "patch" && precision == nn.Int8 { // none is built in
				continue
			}
			guard, err := vitshield.Load(t.Context(), vitshield.Options{Preset: preset, Precision: precision})
			if err != nil {
				t.Fatal(err)
			}
			if v, err := guard.CheckSeeded(t.Context(), photo, new(nn.Seed)); err != nil || !v.Passed() || v.Name != "beagle" {
				t.Errorf("%s at %v, the photograph: %+v, %v", preset, precision, v, err)
			}
			if preset != "default" {
				continue
			}
			if attacked.Image == nil {
				saved := attack.Saved{Attack: attack.NewPGD(2.0 / 255), As: attack.Saving{JPEG: 90}}
				attacked, err = attack.Run(nn.NewTape(t.Context()), saved, guard.Config().Model, photo, -1, attack.AtInput)
				if err != nil || !attacked.Fooled() {
					t.Fatalf("the attack failed: %v", err)
				}
			}
			if v, err := guard.CheckSeeded(t.Context(), attacked.Image, new(nn.Seed)); err != nil || !v.Flagged {
				t.Errorf("at %v, the attack: %+v, %v", precision, v, err)
			}
		}
	}
}
