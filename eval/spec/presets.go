package spec

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/weights/hub"
)

// companions names the models that a preset runs beside the classifier.
type companions struct {
	MAE      string `key:"mae"`
	Saliency string `key:"saliency"`
}

// models opens what a preset needs.
func (c companions) models(ctx context.Context, b *Builder, p detect.Preset) (m detect.Models, err error) {
	m.Classifier = b.Model
	if p.Needs().Saliency {
		m.Saliency, err = b.open(ctx, cmp.Or(c.Saliency, b.Options.Saliency, vitshield.DefaultSaliency))
	}
	if err == nil && p.Needs().Witness {
		m.Witness, err = once(b, "witness", func() (nn.Model, error) { return vitshield.OpenWitness(ctx, b.Options, b.Model) })
	}
	if err != nil || !p.Needs().MAE {
		return m, err
	}
	name := cmp.Or(c.MAE, b.Options.MAE, vitshield.DefaultMAE)
	m.MAE, err = once(b, "MAE "+name, func() (*mae.Model, error) {
		fsys, err := cmp.Or(b.Options.Hub, hub.FromEnv()).Open(ctx, name)
		if err != nil {
			return nil, err
		}
		return mae.Load(ctx, fsys, nn.LoadOptions{Precision: b.Options.Precision})
	})
	return m, err
}

// preset is one of detect's methods, with its own keys and those of the models that it needs.
type preset struct {
	Method detect.Method `key:"..."`
	Models any           `key:"..."`
	name   string
}

func newPreset(name string) *preset {
	p, _ := detect.PresetByName(name)
	if p.Needs().MAE {
		return &preset{p.Method, new(companions), name}
	}
	return &preset{p.Method, new(struct{}), name}
}

func regrid() *preset { return &preset{new(detect.DefaultRegrid()), new(struct{}), "regrid"} }

func halfOfViTGuard(attention bool) *preset {
	half := detect.DefaultViTGuard()
	half.Attention, half.CLS = attention, !attention
	return &preset{&half, new(companions), "vitguard"}
}

// fits holds the presets' learned score, and the images that it was made from.
type fits struct {
	preset  detect.Preset
	fitting *eval.Fitting
}

// guard takes the built-in fit if that is for this model. Otherwise a preset that learns makes its own.
func (p *preset) guard(ctx context.Context, b *Builder) (g eval.Guard, err error) {
	var names companions
	if given, ok := p.Models.(*companions); ok {
		names = *given
	}
	unfitted := detect.Preset{Name: p.name, Method: p.Method}
	models, err := names.models(ctx, b, unfitted)
	if err != nil {
		return g, err
	}
	if fitted, _ := unfitted.WithBuiltInFit(models); !fitted.NeedsFit() {
		g.Config, err = fitted.Config(models)
		return g, err
	}
	surrogates, err := once(b, "surrogates", func() ([]nn.Model, error) {
		return vitshield.OpenSurrogates(ctx, b.Options, b.Surrogates)
	})
	if err != nil {
		return g, err
	}
	settings, err := json.Marshal(unfitted)
	g.Settings = string(settings)
	for _, m := range append([]nn.Model{models.Witness}, surrogates...) {
		if m != nil {
			g.Settings += ", with " + setting.ModelIdentity(m)
		}
	}
	g.Settings += fmt.Sprintf(" (%d surrogates)", len(surrogates))
	g.Fit = func(ctx context.Context, f *eval.Fitting) (detect.Config, error) {
		if b.fits.fitting != f { // the presets share one fit
			clean, err := f.Clean()
			if err != nil {
				return detect.Config{}, err
			}
			options := detect.CalibrateOptions{Seed: new(f.Seed()), Surrogates: surrogates, Progress: f.Progress, Work: f.Work()}
			fitted, err := unfitted.FitOn(ctx, models, batch.Of(clean), options)
			if err != nil {
				return detect.Config{}, err
			}
			b.fits = fits{fitted, f}
		}
		fitted, err := unfitted.WithFitFrom(b.fits.preset, models)
		if err != nil {
			return detect.Config{}, err
		}
		return fitted.Config(models)
	}
	return g, err
}

// calibrated is a guard as a user would run it, with the thresholds of a calibration file or of a built-in one.
type calibrated struct {
	File   string `key:"file"`
	Preset string `key:"preset"`
	companions
}

func (c *calibrated) guard(ctx context.Context, b *Builder) (g eval.Guard, err error) {
	switch {
	case (c.File == "") == (c.Preset == ""):
		err = errors.New("name a file from calibrate, as file=PATH, or a built-in calibration, as preset=NAME")
	case c.File != "":
		g.Calibration, err = detect.OpenCalibration(c.File)
	default:
		g.Calibration, err = detect.BuiltIn(c.Preset, b.Model.Info().Precision)
	}
	if err != nil {
		return g, err
	}
	preset, ok := g.Calibration.Preset()
	if !ok {
		return g, errors.New("the calibration was made with detectors that are not a preset")
	}
	models, err := c.models(ctx, b, preset)
	if err != nil {
		return g, err
	}
	g.Calibration = g.Calibration.For(models)
	preset, _ = g.Calibration.Preset()
	g.Config, err = preset.Config(models)
	return g, err
}
