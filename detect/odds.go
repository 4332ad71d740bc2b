package detect

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/vitshield/vitshield/nn"
)

// oddsOfAttack is the Detector of a Fit. It scores the log of the odds that an image is of any class of attack.
type oddsOfAttack struct {
	panel
	// These hold their classes' weights, one class after another.
	attacks, harmless []float32
}

func newOdds(f *Fit, p panel, info nn.Info) (*oddsOfAttack, error) {
	if f == nil {
		return nil, errors.New("the learned score has no fit: Preset.Calibrate makes one")
	}
	d, width := &oddsOfAttack{panel: p}, featureCount(info)+1
	if p.witness != nil {
		width += witnessFeatureCount
	}
	for _, class := range f.Classes {
		if len(class.Weights) != width {
			return nil, fmt.Errorf("%w: its class %q has %d weights, and this model needs %d", ErrMismatch, class.Name, len(class.Weights), width)
		}
		side := &d.harmless
		if class.Attack {
			side = &d.attacks
		}
		*side = append(*side, class.Weights...)
	}
	if d.attacks == nil || d.harmless == nil {
		return nil, errors.New("a fit needs a class of attack and a harmless one")
	}
	return d, nil
}

func (*oddsOfAttack) Name() string { return "learned" }

func (d *oddsOfAttack) String() string {
	digest := sha256.Sum256(fmt.Append(nil, d.attacks, d.harmless))
	return fmt.Sprintf("%v, fit %x", d.panel, digest[:8])
}

func (d *oddsOfAttack) Score(e *Evidence) nn.Tensor {
	r := reading{features: features(e, d.view), opinions: d.ask(e)}
	if e.Tape.Err() != nil {
		return e.Tape.Zeros(1)
	}
	return d.judge(e.Tape, r)
}

func (d *oddsOfAttack) judge(t *nn.Tape, r reading) nn.Tensor {
	x := withOne(t, d.allFeatures(t, r))
	logSumExp := func(weights []float32) nn.Tensor {
		classes := len(weights) / len(x.Data)
		odds := t.Dot(nn.FromSlice(weights, classes, len(x.Data)), x).Reshape(1, classes)
		top := nn.Argmax(odds.Data)
		return t.Add(t.Index(odds, 1, top), surprise(t, odds, top))
	}
	return t.Sub(logSumExp(d.attacks), logSumExp(d.harmless))
}
