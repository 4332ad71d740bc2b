package detect

import (
	"errors"
	"fmt"

	"github.com/vitshield/vitshield/internal/fit"
	"github.com/vitshield/vitshield/nn"
)

// Learned is the settings of the default guard. One score is fitted to the model, on attacks and on harmless changes. It
// reads the image's texture, which gives away a sturdy perturbation, and how the answer changes under one Warp and for a
// witness, which gives away a fragile one. An image is flagged if that score or any other is unusual.
type Learned struct {
	Warp Warp `json:"warp"`
	// Recovery makes the views that help to label a flagged image, if there is no witness. At most two are made.
	Recovery Rough `json:"recovery"`
	// Dissent, if set, adds that detector over these views.
	Dissent *Rough `json:"dissent,omitempty"`
	// Disagreement adds a score that learns nothing: how far the answers for the warp and of any witness are from the model's.
	Disagreement bool `json:"disagreement,omitempty"`
	// Witness, if set, asks Models.Witness too. Calibrating drops it if there is no such model, or if it can't learn the classes.
	Witness *Witness `json:"witness,omitempty"`
	// Shortcut, if set, skips the model's second pass for an image that is plainly clean. It needs a witness and a fit.
	Shortcut *Shortcut `json:"shortcut,omitempty"`
	// Quick puts a CLSAngle in the fitted score's place, so that calibrating needs no attacks and no gradients.
	Quick bool `json:"quick,omitempty"`
	// Fit is nil until Preset.Calibrate or FitOn has made it. With a witness, FitAlone is the fit that does without.
	// Don't change either.
	Fit      *Fit `json:"fit,omitempty"`
	FitAlone *Fit `json:"fit_alone,omitempty"`
}

// A Fit is a multinomial logistic regression, with a class for each kind of attack and of harmless image.
type Fit = fit.Fit

// DefaultLearned returns the settings of the preset "default". The model's own warp is gentle, so clean images change little.
func DefaultLearned() Learned {
	return Learned{
		Warp:         Warp{MinSide: 0.92, MaxSide: 0.96, Degrees: 1.5},
		Recovery:     DefaultRough(),
		Disagreement: true,
		Witness:      &Witness{Warp: DefaultWarp()},
		Shortcut:     &Shortcut{Share: 0.9},
	}
}

// StrictLearned returns the settings of the preset "strict".
func StrictLearned() Learned {
	l := DefaultLearned()
	l.Dissent = new(DefaultRough())
	l.Shortcut = nil
	return l
}

// Kind implements Method.
func (Learned) Kind() string { return "learned" }

// Needs asks for a witness if the settings have one.
func (l Learned) Needs() Needs { return Needs{Witness: l.Witness != nil} }

// alone returns the settings without their witness.
func (l Learned) alone() Learned {
	if l.Witness != nil {
		l.Witness, l.Fit, l.FitAlone = nil, l.FitAlone, nil
	}
	l.Shortcut = nil
	return l
}

// Build implements Method.
func (l Learned) Build(m Models) (Config, error) {
	c, err := l.plain(m)
	if err != nil {
		return c, err
	}
	p := panel{view: l.Warp}
	if l.Witness != nil {
		if p.witness, err = l.Witness.taught(m); err != nil {
			return c, err
		}
		if l.Dissent == nil {
			c.Recovery = p
		}
	}
	if l.Witness != nil && !l.Quick {
		if p.shortcut, err = l.Shortcut.ready(); err != nil {
			return c, err
		}
	}
	var judges []Detector
	if !l.Quick {
		odds, err := newOdds(l.Fit, p, c.Model.Info())
		if err != nil {
			return c, err
		}
		judges = append(judges, odds)
	}
	if l.Disagreement {
		judges = append(judges, disagreement{p})
	}
	c.Detectors = append(judges, c.Detectors...)
	return c, nil
}

// plain is Build with only the detectors that need neither a fit nor a witness.
func (l Learned) plain(m Models) (Config, error) {
	switch info := m.Classifier.Info(); {
	case len(info.Classes) == 0:
		return Config{}, nn.ErrHeadless
	case !l.Quick && (len(info.Classes) < 2 || min(info.Preprocess.Width, info.Preprocess.Height) < blockSide):
		return Config{}, fmt.Errorf("the learned score needs a model of two classes or more, which takes %d pixels a side or more", blockSide)
	case info.Sites&nn.Pooled == 0:
		return Config{}, fmt.Errorf("the guard reads the site %v, which the model doesn't tap", nn.Pooled)
	}
	if err := errors.Join(l.Warp.validate(), l.Recovery.validate(), l.Shortcut.validate()); err != nil {
		return Config{}, err
	}
	c := Config{Model: m.Classifier, Views: []Restorer{l.Warp}, Recovery: roughPanel{l.Warp, l.Recovery}, Patches: !l.Quick}
	if l.Quick {
		c.Detectors = []Detector{CLSAngle{l.Warp, Final}}
	}
	return withDissent(c, l.Dissent)
}
