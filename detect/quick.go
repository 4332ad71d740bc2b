package detect

import (
	"errors"

	"github.com/vitshield/vitshield/nn"
)

// learned returns the preset's method if it is a Learned one.
func (p Preset) learned() (Learned, bool) {
	if l, ok := p.Method.(*Learned); ok {
		return *l, true
	}
	l, ok := p.Method.(Learned)
	return l, ok
}

// NeedsFit reports whether the preset must learn from attacks before it can be used.
func (p Preset) NeedsFit() bool {
	l, ok := p.learned()
	return ok && l.Fit == nil
}

// FittedOn names the images that the preset has learned from, by digests of their pixels.
func (p Preset) FittedOn() []string {
	if l, _ := p.learned(); l.Fit != nil {
		return l.Fit.Images
	}
	return nil
}

// WithFitOf returns the preset with the fit of an earlier calibration of the same model, so that new thresholds cost no
// attacks. The earlier one may be of another precision or preset.
func (p Preset) WithFitOf(earlier *Calibration, m Models) (Preset, error) {
	model, err := m.Shielded()
	if err != nil {
		return p, err
	}
	learned, ok := p.learned()
	if !ok {
		return p, errors.New("the preset " + p.Name + " has no use for a fit")
	}
	stored, _ := earlier.Preset()
	fitted, ok := stored.learned()
	if !ok {
		return p, errors.New("the calibration holds no fit")
	}
	now := earlier.binding.of(model)
	now.Int8 = earlier.binding.Int8
	if err := earlier.binding.check(now); err != nil {
		return p, err
	}
	learned.Warp, learned.Fit = fitted.Warp, fitted.Fit
	return Preset{p.Name, &learned}, nil
}

// WithBuiltInFit is WithFitOf for the built-in calibration. It reports false if that is for another model.
func (p Preset) WithBuiltInFit(m Models) (Preset, bool) {
	builtIn, err := BuiltIn("default", nn.F32)
	if err == nil {
		p, err = p.WithFitOf(builtIn, m)
	}
	return p, err == nil
}

// Quick returns a preset that needs no fit. It has the built-in one if that is for this model. Otherwise Regrid stands
// in for the learned score and catches less, and the name ends in "-quick".
func (p Preset) Quick(m Models) Preset {
	if !p.NeedsFit() {
		return p
	}
	if fitted, ok := p.WithBuiltInFit(m); ok {
		return fitted
	}
	learned, _ := p.learned()
	regrid := DefaultRegrid()
	regrid.Dissent = learned.Dissent
	return Preset{p.Name + "-quick", &regrid}
}
