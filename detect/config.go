package detect

import (
	"errors"
	"fmt"
	"math"

	"github.com/vitshield/vitshield/nn"
)

// A Detector scores an image. It must be safe for concurrent use.
//
// A detector with settings should also have a String method that lists them: a calibration records it, and is refused for others.
type Detector interface {
	// Name is the detector's key in Verdict.Scores.
	Name() string
	// Score returns one value, higher for a more suspicious image. If it is made with tape ops, attacks can differentiate it.
	Score(e *Evidence) nn.Tensor
}

// A Restorer makes second views of an image. It must be comparable with ==, and safe for concurrent use.
type Restorer interface {
	// Restore maps x, [1,H,W,3], to one or more views, [V,H,W,3], drawing any randomness from the tape.
	Restore(t *nn.Tape, x nn.Tensor) nn.Tensor
}

// A Config is a model and what watches it.
type Config struct {
	Model     nn.Model
	Detectors []Detector
	Rule      Rule
	// Views lists the second views that the detectors read, for those who attack or measure them.
	Views []Restorer
	// Recovery, if set, gives the label that is offered as Verdict.Recovered.
	Recovery Recoverer
	// VouchesForLabel means that the detectors hold an attacker to the right label, but not to its probability. A policy
	// then also blocks an image whose label is a blocked class.
	VouchesForLabel bool
	// Attention keeps attention maps, which costs a little, for detectors that call View.Attention.
	Attention bool
	// Patches does the same for View.PatchMean.
	Patches bool
}

func (c Config) validate() error {
	switch {
	case c.Model == nil:
		return errors.New("a guard needs a model")
	case len(c.Model.Info().Classes) == 0:
		return nn.ErrHeadless
	case len(c.Detectors) == 0:
		return errors.New("a guard needs a detector")
	case !c.Rule.Joins(len(c.Detectors)):
		return fmt.Errorf("the rule %q can't join %d detectors", c.Rule, len(c.Detectors))
	}
	names := map[string]bool{}
	for _, d := range c.Detectors {
		if names[d.Name()] {
			return fmt.Errorf("two detectors are named %q", d.Name())
		}
		names[d.Name()] = true
	}
	return c.Model.Info().Preprocess.Validate()
}

// Score fills row with each detector's score. A score that isn't finite is an error, never "clean".
func (c Config) Score(e *Evidence, row []float32) error {
	for i, d := range c.Detectors {
		score := d.Score(e)
		if err := e.Tape.Err(); err != nil {
			return err
		}
		if len(score.Data) != 1 {
			return fmt.Errorf("detector %s gave %d values for one image", d.Name(), len(score.Data))
		}
		if row[i] = score.Data[0]; !finite(row[i]) {
			return fmt.Errorf("detector %s gave the score %v", d.Name(), row[i])
		}
	}
	return nil
}

func finite(v float32) bool { return math.Abs(float64(v)) <= math.MaxFloat32 }
