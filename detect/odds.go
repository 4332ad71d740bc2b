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
	regression
}

func newOdds(f *Fit, p panel, info nn.Info) (*oddsOfAttack, error) {
	if f == nil {
		return nil, errors.New("the learned score has no fit: Preset.Calibrate makes one")
	}
	count := featureCount(info)
	if p.witness != nil {
		count += witnessFeatureCount
	}
	r, err := newRegression(f, count)
	return &oddsOfAttack{p, r}, err
}

func (*oddsOfAttack) Name() string { return "learned" }

func (d *oddsOfAttack) String() string { return fmt.Sprintf("%v, %v", d.panel, d.regression) }

func (d *oddsOfAttack) Score(e *Evidence) nn.Tensor {
	r, cleared := d.glance(e)
	if !cleared {
		r = reading{features: features(e, d.view), opinions: d.ask(e)}
	}
	if e.Tape.Err() != nil {
		return e.Tape.Zeros(1)
	}
	return d.judge(e.Tape, r)
}

func (d *oddsOfAttack) judge(t *nn.Tape, r reading) nn.Tensor {
	if odds, cleared := d.clears(t, r); cleared {
		return odds
	}
	if t.Err() != nil { // a cancellation may have hidden that the reading is only a glance
		return t.Zeros(1)
	}
	return d.logOdds(t, d.allFeatures(t, r))
}

// A regression is a Fit that is ready for use. Each side holds its classes' weights, one class after another.
type regression struct{ attacks, harmless []float32 }

func newRegression(f *Fit, features int) (r regression, _ error) {
	for _, class := range f.Classes {
		if len(class.Weights) != features+1 {
			return r, fmt.Errorf("%w: its class %q has %d weights, and this model needs %d", ErrMismatch, class.Name, len(class.Weights), features+1)
		}
		side := &r.harmless
		if class.Attack {
			side = &r.attacks
		}
		*side = append(*side, class.Weights...)
	}
	if r.attacks == nil || r.harmless == nil {
		return r, errors.New("a fit needs a class of attack and a harmless one")
	}
	return r, nil
}

func (r regression) String() string {
	digest := sha256.Sum256(fmt.Append(nil, r.attacks, r.harmless))
	return fmt.Sprintf("fit %x", digest[:8])
}

// logOdds returns the log of the odds that features are of any class of attack: [1].
func (r regression) logOdds(t *nn.Tape, features nn.Tensor) nn.Tensor {
	x := withOne(t, features)
	logSumExp := func(weights []float32) nn.Tensor {
		classes := len(weights) / len(x.Data)
		odds := t.Dot(nn.FromSlice(weights, classes, len(x.Data)), x).Reshape(1, classes)
		top := nn.Argmax(odds.Data)
		return t.Add(t.Index(odds, 1, top), surprise(t, odds, top))
	}
	return t.Sub(logSumExp(r.attacks), logSumExp(r.harmless))
}
