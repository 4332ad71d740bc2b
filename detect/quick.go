package detect

import (
	"errors"

	"github.com/vitshield/vitshield/nn"
)

// WithFitOf returns the preset with the fit of an earlier calibration of the same model, so that new thresholds cost no attacks.
// The earlier one may be of another precision or preset.
func (p Preset) WithFitOf(earlier *Calibration, m Models) (Preset, error) {
	model, err := m.Shielded()
	switch {
	case err != nil:
		return p, err
	case p.Learned == nil:
		return p, errors.New("the preset " + p.Name + " has no use for a fit")
	case earlier.preset == nil || earlier.preset.Learned == nil:
		return p, errors.New("the calibration holds no fit")
	}
	now, info := earlier.binding, model.Info()
	now.Model, now.Hooks, now.Preprocess = info.ID, info.Hooks, info.Preprocess
	if err := earlier.binding.check(now); err != nil {
		return p, err
	}
	learned := *p.Learned
	learned.Warp, learned.Fit = earlier.preset.Learned.Warp, earlier.preset.Learned.Fit
	return Preset{Name: p.Name, Learned: &learned}, nil
}

// WithBuiltInFit is WithFitOf for the built-in calibration. It reports false if that is for another model.
func (p Preset) WithBuiltInFit(m Models) (Preset, bool) {
	builtIn, err := BuiltIn("default", nn.F32)
	if err == nil {
		p, err = p.WithFitOf(builtIn, m)
	}
	return p, err == nil
}

// Quick returns a preset that needs no fit. It has the built-in one if that is for this model. Otherwise Regrid stands in for
// the learned score, and catches less.
func (p Preset) Quick(m Models) Preset {
	if !p.NeedsFit() {
		return p
	}
	if fitted, ok := p.WithBuiltInFit(m); ok {
		return fitted
	}
	regrid := DefaultRegrid()
	regrid.Dissent = p.Learned.Dissent
	return Preset{Name: p.Name, Regrid: &regrid}
}
