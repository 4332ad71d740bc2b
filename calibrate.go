package vitshield

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"iter"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// DefaultSurrogates names the models from which a fit learns what a transferred attack looks like.
func DefaultSurrogates() []string {
	return []string{attack.DefaultSurrogate("sgm"), attack.DefaultSurrogate("se"), "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"}
}

// A Calibrator makes a calibration for the models that its Options name, as "vitshield calibrate" does.
type Calibrator struct {
	Options
	// Method, if set, replaces the preset's own settings.
	Method detect.Method
	// Quick fits nothing. FitOf is an earlier calibration's file, whose fit is kept.
	Quick bool
	FitOf string
	// Surrogates names the models that a fit learns transferred attacks from, or "none". Nil means DefaultSurrogates.
	Surrogates []string
	// Replaces, if set, is a calibration that the new one will replace. A weaker guard is then refused with ErrWeaker.
	Replaces *detect.Calibration
	// Images is the number of clean images, if it is known. Too few are then refused before any long work.
	Images int
	// Seed, Work and Progress are as in detect.CalibrateOptions.
	Work     string
	Seed     *uint64
	Progress func(stage string, done, total int)
}

// Calibrate opens the models, and calibrates on clean images.
func (c Calibrator) Calibrate(ctx context.Context, clean iter.Seq2[image.Image, error]) (*detect.Calibration, error) {
	preset, models, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	if c.Replaces != nil && weakens(preset, models, c.Replaces) {
		return nil, ErrWeaker
	}
	options := detect.CalibrateOptions{FPR: c.FPR, Seed: c.Seed, Work: c.Work, Policy: c.Policy}
	if c.Progress != nil {
		options.Progress = func(stage string, done, total int) { c.Progress(stage, done, cmp.Or(total, c.Images)) }
	}
	if preset.NeedsFit() {
		if _, err := detect.SpareImages(c.Images, c.FPR); err != nil && c.Images > 0 {
			return nil, err
		}
		if options.Surrogates, err = OpenSurrogates(ctx, c.Options, c.Surrogates); err != nil {
			return nil, err
		}
	}
	return preset.Calibrate(ctx, models, clean, options)
}

// ErrWeaker means that a calibration would replace one that took longer to make, and catches more.
var ErrWeaker = errors.New("it has a fit or a witness that the new calibration would lack")

// weakens reports whether a preset lacks the fit or the witness of an earlier calibration.
func weakens(p detect.Preset, m detect.Models, earlier *detect.Calibration) bool {
	old, _ := earlier.Preset()
	hasFit := p.NeedsFit() || p.FittedOn() != nil
	hasWitness := p.Needs().Witness && m.Witness != nil
	return old.FittedOn() != nil && !hasFit || old.Needs().Witness && !hasWitness
}

func (c Calibrator) open(ctx context.Context) (p detect.Preset, m detect.Models, err error) {
	if p, err = detect.PresetByName(cmp.Or(c.Preset, "default")); err != nil {
		return p, m, err
	}
	if c.Method != nil {
		p.Method = c.Method
	}
	if patch, ok := p.Method.(*detect.Patch); ok {
		sized := *patch
		sized.Size = cmp.Or(c.PatchSize, patch.Size)
		p.Method = &sized
	}
	if err = c.checkPatchSize(p); err != nil {
		return p, m, err
	}
	if m, err = OpenModels(ctx, c.Options, p); err != nil {
		return p, m, err
	}
	if c.Quick {
		return p.Quick(m), m, nil
	}
	if c.FitOf == "" {
		return p, m, nil
	}
	earlier, err := detect.OpenCalibration(c.FitOf)
	if err != nil {
		return p, m, err
	}
	if p, err = p.WithFitOf(earlier, m); err != nil {
		err = fmt.Errorf("%s: %w", c.FitOf, err)
	}
	return p, m, err
}

// OpenSurrogates opens the models that a fit learns transferred attacks from, at the options' precision. Nil means
// DefaultSurrogates, and the name "none" is passed over.
func OpenSurrogates(ctx context.Context, o Options, names []string) (surrogates []nn.Model, _ error) {
	if names == nil {
		names = DefaultSurrogates()
	}
	for _, name := range names {
		if isNone(name) {
			continue
		}
		m, err := OpenModel(ctx, Options{Model: name, Precision: o.Precision, Hub: o.Hub})
		if err != nil {
			return nil, fmt.Errorf("a model to learn transferred attacks from (name a folder, or none, with --fit-surrogate): %w", err)
		}
		surrogates = append(surrogates, m)
	}
	return surrogates, nil
}
