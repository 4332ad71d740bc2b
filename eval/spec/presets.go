package spec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/internal/batch"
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
	if p.NeedsSaliency() {
		m.Saliency, err = b.open(ctx, cmp.Or(c.Saliency, b.Options.Saliency, vitshield.DefaultSaliency))
	}
	if err != nil || !p.NeedsMAE() {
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

// preset is one of detect's methods, with its own keys.
type preset struct {
	Keys   any `key:"..."`
	preset detect.Preset
	models companions
}

type vitguardKeys struct {
	Layer   *int         `key:"layer"`
	Masks   *int         `key:"masks"`
	Ratio   *float64     `key:"mask-ratio"`
	Masking *mae.Masking `key:"masking"`
	Full    bool         `key:"full-recovery"`
	companions
}

func newPreset(name string) *preset {
	p, _ := detect.PresetByName(name)
	if p.ViTGuard != nil {
		return &preset{Keys: new(vitguardKeys), preset: p}
	}
	return &preset{Keys: new(struct{}), preset: p}
}

func regrid() *preset {
	return &preset{Keys: new(struct{}), preset: detect.Preset{Regrid: new(detect.DefaultRegrid())}}
}

func halfOfViTGuard(attention bool) *preset {
	p := newPreset("vitguard")
	p.preset.ViTGuard.Attention, p.preset.ViTGuard.CLS = attention, !attention
	return p
}

// fits holds the presets' learned score, and the images that it was made from.
type fits struct {
	fit     *detect.Fit
	fitting *eval.Fitting
}

// guard takes the built-in fit if that is for this model. Otherwise a preset that learns makes its own.
func (p *preset) guard(ctx context.Context, b *Builder) (g eval.Guard, err error) {
	if k, ok := p.Keys.(*vitguardKeys); ok {
		v := p.preset.ViTGuard
		v.Layer, v.Masks, v.Ratio = *cmp.Or(k.Layer, &v.Layer), *cmp.Or(k.Masks, &v.Masks), *cmp.Or(k.Ratio, &v.Ratio)
		v.Masking, v.Full, p.models = *cmp.Or(k.Masking, &v.Masking), k.Full, k.companions
	}
	models, err := p.models.models(ctx, b, p.preset)
	if err != nil {
		return g, err
	}
	if fitted, _ := p.preset.WithBuiltInFit(models); !fitted.NeedsFit() {
		g.Config, err = fitted.Config(models)
		return g, err
	}
	surrogates, err := b.surrogates(ctx)
	learned := *p.preset.Learned
	g.Settings = fmt.Sprintf("learned score over %v, recovery by %v, dissent of %v", learned.Warp, learned.Recovery, learned.Dissent)
	for _, surrogate := range surrogates {
		g.Settings += ", surrogate " + surrogate.Info().ID
	}
	g.Fit = func(ctx context.Context, f *eval.Fitting) (detect.Config, error) {
		if b.fits.fitting != f { // the presets share one fit
			clean, err := f.Clean()
			if err != nil {
				return detect.Config{}, err
			}
			options := detect.CalibrateOptions{Seed: new(f.Seed()), Surrogates: surrogates, FitProgress: f.Progress}
			fitted, err := learned.FitOn(ctx, b.Model, batch.Of(clean), options)
			if err != nil {
				return detect.Config{}, err
			}
			b.fits = fits{fitted.Fit, f}
		}
		learned.Fit = b.fits.fit
		return learned.Config(b.Model)
	}
	return g, err
}

func (b *Builder) surrogates(ctx context.Context) (models []nn.Model, _ error) {
	for _, name := range b.Surrogates {
		if strings.EqualFold(name, "none") {
			continue
		}
		m, err := b.open(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("a model to learn transferred attacks from (name a folder, or none, with --fit-surrogate): %w", err)
		}
		models = append(models, m)
	}
	return models, nil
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
	g.Config, err = preset.Config(models)
	return g, err
}
