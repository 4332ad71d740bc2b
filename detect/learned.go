package detect

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/internal/fit"
	"github.com/vitshield/vitshield/nn"
)

// Learned is the settings of a guard whose score is fitted to the model, on attacks and on harmless damage. The score reads the
// image's texture, which gives away a sturdy perturbation, and how the model changes under one Warp, which gives away a fragile one.
type Learned struct {
	Warp Warp `json:"warp"`
	// Recovery makes the views whose label is offered for a flagged image.
	Recovery Rough `json:"recovery"`
	// Dissent, if set, adds that detector over these views. An image is then flagged if either score is unusual.
	Dissent *Rough `json:"dissent,omitempty"`
	// Fit is nil until Preset.Calibrate or FitOn has made it. Don't change it.
	Fit *Fit `json:"fit,omitempty"`
}

// DefaultLearned returns the settings of the preset "default". Its warp is gentler than Regrid's, so clean images change less.
func DefaultLearned() Learned {
	return Learned{Warp: Warp{MinSide: 0.92, MaxSide: 0.96, Degrees: 1.5}, Recovery: DefaultRough()}
}

// StrictLearned returns the settings of the preset "strict".
func StrictLearned() Learned {
	l := DefaultLearned()
	l.Dissent = new(DefaultRough())
	return l
}

// A Fit is a multinomial logistic regression, with a class for each kind of attack and of harmless image.
type Fit = fit.Fit

// Kind implements Method.
func (Learned) Kind() string { return "learned" }

// Build implements Method.
func (l Learned) Build(m Models) (Config, error) {
	c, err := l.unfitted(m)
	if err != nil {
		return c, err
	}
	if l.Fit == nil {
		return c, errors.New("the learned score has no fit: Preset.Calibrate makes one")
	}
	d, width := &oddsOfAttack{view: l.Warp}, featureCount(c.Model.Info())+1
	for _, class := range l.Fit.Classes {
		if len(class.Weights) != width {
			return c, fmt.Errorf("%w: its class %q has %d weights, and this model needs %d", ErrMismatch, class.Name, len(class.Weights), width)
		}
		side := &d.harmless
		if class.Attack {
			side = &d.attacks
		}
		*side = append(*side, class.Weights...)
	}
	if d.attacks == nil || d.harmless == nil {
		return c, errors.New("a fit needs a class of attack and a harmless one")
	}
	c.Detectors = slices.Insert(c.Detectors, 0, Detector(d))
	return c, nil
}

// unfitted is Build without the learned detector.
func (l Learned) unfitted(m Models) (Config, error) {
	switch info := m.Classifier.Info(); {
	case len(info.Classes) == 0:
		return Config{}, nn.ErrHeadless
	case len(info.Classes) < 2 || min(info.Preprocess.Width, info.Preprocess.Height) < blockSide:
		return Config{}, fmt.Errorf("the learned score needs a model of two classes or more, which takes %d pixels a side or more", blockSide)
	case info.Sites&nn.Pooled == 0:
		return Config{}, fmt.Errorf("the learned score reads the site %v, which the model doesn't tap", nn.Pooled)
	}
	if err := errors.Join(l.Warp.validate(), l.Recovery.validate()); err != nil {
		return Config{}, err
	}
	return withDissent(Config{Model: m.Classifier, Views: []Restorer{l.Warp}, Recovery: l.Recovery, Patches: true}, l.Dissent)
}

// measure returns a copy of an image's features.
func (l Learned) measure(e *Evidence) ([]float32, error) {
	values := features(e, l.Warp).Data
	if err := e.Tape.Err(); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(values, func(v float32) bool { return !finite(v) }) {
		return nil, errors.New("the model gave a value that is not finite")
	}
	return slices.Clone(values), nil
}

// oddsOfAttack is the Detector of a Fit. It scores the log of the odds that an image is of any class of attack.
type oddsOfAttack struct {
	view Restorer
	// These hold their classes' weights, one class after another.
	attacks, harmless []float32
}

func (*oddsOfAttack) Name() string { return "learned" }

func (d *oddsOfAttack) String() string {
	digest := sha256.Sum256(fmt.Append(nil, d.attacks, d.harmless))
	return fmt.Sprintf("%s, fit %x", describeView(d.view), digest[:8])
}

func (d *oddsOfAttack) Score(e *Evidence) nn.Tensor { return d.judge(e.Tape, features(e, d.view)) }

func (d *oddsOfAttack) judge(t *nn.Tape, features nn.Tensor) nn.Tensor {
	x := t.Concat(0, features, t.Shift(t.Zeros(1), 1))
	logSumExp := func(weights []float32) nn.Tensor {
		classes := len(weights) / len(x.Data)
		odds := t.Dot(nn.FromSlice(weights, classes, len(x.Data)), x).Reshape(1, classes)
		top := nn.Argmax(odds.Data)
		return t.Add(t.Index(odds, 1, top), surprise(t, odds, top))
	}
	return t.Sub(logSumExp(d.attacks), logSumExp(d.harmless))
}
