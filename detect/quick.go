package detect

import (
	"errors"
	"fmt"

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

// alone returns the preset without any witness, under a name that says so.
func (p Preset) alone() Preset {
	l, _ := p.learned()
	if l.Witness == nil {
		return p
	}
	return Preset{p.Name + "-alone", new(l.alone())}
}

// NeedsFit reports whether the preset must learn from attacks before it can be used.
func (p Preset) NeedsFit() bool {
	l, ok := p.learned()
	return ok && !l.Quick && l.Fit == nil
}

// FittedOn names the images that the preset's fit has learned from, by digests of their pixels.
func (p Preset) FittedOn() []string {
	if l, _ := p.unhardened().learned(); l.Fit != nil {
		return l.Fit.Images
	}
	return nil
}

// MissesResaved reports a fit that never saw an attack saved as JPEG, and so misses most of those.
func (p Preset) MissesResaved() bool {
	l, _ := p.learned()
	return l.Fit != nil && !l.Fit.Resaved
}

// WithFitOf returns the preset with the fit and the witness of an earlier calibration of the same model, so that new
// thresholds cost no attacks. The earlier one may be of another precision or preset.
func (p Preset) WithFitOf(earlier *Calibration, m Models) (Preset, error) {
	model, err := m.Shielded()
	if err != nil {
		return p, err
	}
	now := earlier.binding.of(model)
	now.Int8 = earlier.binding.Int8
	stored, _ := earlier.Preset()
	fitted, err := p.WithFitFrom(stored.unhardened(), m)
	if err = errors.Join(err, earlier.binding.check(now)); err != nil {
		return p, err
	}
	return fitted, nil
}

// WithFitFrom is WithFitOf for a preset that FitOn returned. It can't tell whether that was for the same model.
func (p Preset) WithFitFrom(other Preset, m Models) (Preset, error) {
	learned, ok := p.learned()
	if !ok {
		return p, errors.New("the preset " + p.Name + " has no use for a fit")
	}
	if m.Witness == nil {
		other = other.alone()
	}
	fitted, _ := other.learned()
	switch {
	case fitted.Fit == nil:
		return p, errors.New("the calibration holds no fit")
	case fitted.Witness == nil:
		p = p.alone()
	case fitted.Witness.ID != m.Witness.Info().ID:
		return p, fmt.Errorf("%w: it was made with another witness", ErrMismatch)
	}
	fitted.Recovery, fitted.Dissent, fitted.Disagreement = learned.Recovery, learned.Dissent, learned.Disagreement
	if learned.Shortcut == nil {
		fitted.Shortcut = nil
	}
	return Preset{p.Name, &fitted}, nil
}

// WithBuiltInFit is WithFitOf for the built-in calibration. It reports false if that is for another model.
func (p Preset) WithBuiltInFit(m Models) (Preset, bool) {
	builtIn, err := BuiltIn("default", nn.F32)
	if err == nil {
		p, err = p.WithFitOf(builtIn, m)
	}
	return p, err == nil
}

// Quick returns a preset that needs no fit. It has the built-in one if that is for this model. Otherwise it has only
// scores that learn nothing, which catch less, and its name ends in "-quick".
func (p Preset) Quick(m Models) Preset {
	if !p.NeedsFit() {
		return p
	}
	if fitted, ok := p.WithBuiltInFit(m); ok {
		return fitted
	}
	learned, _ := p.learned()
	learned.Quick = true
	learned.Shortcut = nil
	return Preset{p.Name + "-quick", &learned}
}
