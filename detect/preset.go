package detect

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"image"
	"iter"
	"strings"

	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/neuroshield"
	"github.com/vitshield/vitshield/nn"
)

// Models is what a preset runs on. Only Classifier is always needed: see Preset.NeedsMAE and Preset.NeedsSaliency.
type Models struct {
	Classifier nn.Model
	MAE        *mae.Model
	Saliency   nn.Model
	// Shield, if set, is put on the classifier.
	Shield *neuroshield.Shield
}

// Shielded returns the classifier, with the shield on it if there is one.
func (m Models) Shielded() (nn.Model, error) {
	switch {
	case m.Classifier == nil:
		return nil, errors.New("a guard needs a model")
	case m.Shield == nil:
		return m.Classifier, nil
	}
	return m.Shield.Wrap(m.Classifier)
}

// A Preset is the settings of one of the built-in methods. A calibration stores them, so it keeps its meaning when a later
// release changes what a name stands for.
type Preset struct {
	Name     string    `json:"name"`
	Learned  *Learned  `json:"learned,omitempty"`
	Regrid   *Regrid   `json:"regrid,omitempty"`
	ViTGuard *ViTGuard `json:"vitguard,omitempty"`
}

// PresetNames lists the names that PresetByName knows.
func PresetNames() []string { return []string{"default", "strict", "vitguard"} }

// PresetByName returns a preset, whose settings the caller may change before calibrating.
func PresetByName(name string) (Preset, error) {
	switch name {
	case "default":
		return Preset{Name: name, Learned: new(DefaultLearned())}, nil
	case "strict":
		return Preset{Name: name, Learned: new(StrictLearned())}, nil
	case "vitguard":
		return Preset{Name: name, ViTGuard: new(DefaultViTGuard())}, nil
	}
	return Preset{}, fmt.Errorf("unknown preset %q: use one of %s", name, strings.Join(PresetNames(), ", "))
}

// NeedsFit reports whether the preset must learn from attacks before it can be used.
func (p Preset) NeedsFit() bool { return p.Learned != nil && p.Learned.Fit == nil }

// NeedsMAE reports whether the preset reconstructs images.
func (p Preset) NeedsMAE() bool { return p.ViTGuard != nil }

// NeedsSaliency reports whether its masks follow a DINO model's attention.
func (p Preset) NeedsSaliency() bool { return p.ViTGuard != nil && p.ViTGuard.Masking != mae.Random }

// Config applies the preset to models.
func (p Preset) Config(m Models) (Config, error) {
	model, err := m.Shielded()
	switch {
	case err != nil:
		return Config{}, err
	case p.Learned != nil && p.Regrid == nil && p.ViTGuard == nil:
		return p.Learned.Config(model)
	case p.Regrid != nil && p.Learned == nil && p.ViTGuard == nil:
		return p.Regrid.Config(model)
	case p.ViTGuard != nil && p.Learned == nil && p.Regrid == nil:
		return p.ViTGuard.Config(m)
	}
	return Config{}, fmt.Errorf("preset %q must hold the settings of exactly one method", p.Name)
}

// Calibrate is the function Calibrate for a preset, which the calibration remembers. A preset that NeedsFit is first fitted on
// some of the images, as Study describes. One that has been fitted passes over the images that it was fitted on.
func (p Preset) Calibrate(ctx context.Context, m Models, clean iter.Seq2[image.Image, error], o CalibrateOptions) (*Calibration, error) {
	if p.NeedsFit() {
		study, err := p.Study(ctx, m, clean, o)
		if err != nil {
			return nil, err
		}
		return study.Calibration(ctx)
	}
	c, err := p.Config(m)
	if err != nil {
		return nil, err
	}
	var seen []string
	if p.Learned != nil {
		seen = p.Learned.Fit.Images
	}
	cal, err := calibrate(ctx, c, clean, o, seen)
	if err != nil {
		return nil, err
	}
	cal.preset = &p
	return cal, nil
}

//go:embed calibrations/*.json
var builtIn embed.FS

// BuiltIn returns a preset's calibration for google/vit-base-patch16-224 (with facebook/vit-mae-base, where an MAE is needed).
// F32 and BF16 share one.
func BuiltIn(preset string, precision nn.Precision) (*Calibration, error) {
	if _, err := PresetByName(preset); err != nil {
		return nil, err
	}
	if precision == nn.Int8 {
		preset += "-int8"
	}
	return jsonfile.Open(builtIn, "calibrations/"+preset+".json", ReadCalibration)
}
