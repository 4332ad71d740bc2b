package spec

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
)

// preset builds a preset that learns. It takes the built-in fit if that is for this model, and otherwise makes its own.
func (b *Builder) preset(r *reader) (g eval.Guard, err error) {
	preset, err := detect.PresetByName(r.Kind)
	if err != nil {
		return g, fmt.Errorf("unknown kind: use one of %s", strings.Join(DetectorKinds(), ", "))
	}
	models := detect.Models{Classifier: b.Model}
	if fitted, ok := preset.WithBuiltInFit(models); ok {
		g.Config, err = fitted.Config(models)
		return g, err
	}
	options := detect.CalibrateOptions{}
	if b.Surrogates != nil {
		if options.Surrogates, err = b.Surrogates(); err != nil {
			return g, err
		}
	}
	learned := *preset.Learned
	g.Settings = fmt.Sprintf("learned score over %v, recovery by %v, dissent of %v", learned.Warp, learned.Recovery, learned.Dissent)
	for _, surrogate := range options.Surrogates {
		g.Settings += ", surrogate " + surrogate.Info().ID
	}
	g.Fit = func(ctx context.Context, f *eval.Fitting) (detect.Config, error) {
		if b.fitting != f { // the presets share one fit
			clean, err := f.Clean()
			if err != nil {
				return detect.Config{}, err
			}
			options.Seed = new(f.Seed())
			fitted, err := learned.FitOn(ctx, b.Model, stream(clean), options)
			if err != nil {
				return detect.Config{}, err
			}
			b.fit, b.fitting = fitted.Fit, f
		}
		learned.Fit = b.fit
		return learned.Config(b.Model)
	}
	return g, nil
}

// calibrated builds a guard as a user would run it, with the thresholds of a calibration file or of a built-in one.
func (b *Builder) calibrated(r *reader) (g eval.Guard, err error) {
	switch file, name := r.text("file", ""), r.text("preset", ""); {
	case (file == "") == (name == ""):
		err = errors.New("name a file from calibrate, as file=PATH, or a built-in calibration, as preset=NAME")
	case file != "":
		g.Calibration, err = detect.OpenCalibration(file)
	default:
		g.Calibration, err = detect.BuiltIn(name, b.Model.Info().Precision)
	}
	if err != nil {
		return g, err
	}
	preset, ok := g.Calibration.Preset()
	if !ok {
		return g, errors.New("the calibration was made with detectors that are not a preset")
	}
	if preset.ViTGuard != nil {
		g.Config, err = b.vitguard(r, *preset.ViTGuard)
	} else {
		g.Config, err = preset.Config(detect.Models{Classifier: b.Model})
	}
	return g, err
}
