package detect

import (
	"context"
	"image"
	"iter"
	"math"

	"github.com/vitshield/vitshield/internal/survey"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/nn"
)

// CalibrateOptions adjusts a calibration. The zero value is ready.
type CalibrateOptions struct {
	// FPR is the lowest rate of false alarms that the calibration must support; zero means DefaultFPR.
	FPR float64
	// Seed, if set, makes the calibration repeatable, whatever the order of the images.
	Seed *uint64
	// Progress, if set, is called after each image. The total is zero while the clean images stream in.
	Progress func(stage string, done, total int)
	// Surrogates are other classifiers, of any classes, from which a fit learns what a transferred attack looks like.
	// Give a convolutional one and a transformer: a fit without them misses most such attacks.
	Surrogates []nn.Model
	// Work, if set, is a folder that keeps what has been measured, so that a run that was cut short goes on from there. It
	// holds no pixels. A detector's String method must then list all its settings.
	Work string
	// Policy, if set, is remembered. The images that it blocks are left out of the threshold, since a flag on them costs nothing:
	// the rate of false alarms is then that among images that would be let in.
	Policy Policy
}

// Calibrate scores clean images, which should be like those that the guard will meet, and must not be ones that a
// detector was fitted on. Copies of one image count once. It streams, keeps every core busy, and stops at the first
// error. A panic in the stream or in a detector reaches the caller.
func Calibrate(ctx context.Context, c Config, clean iter.Seq2[image.Image, error], o CalibrateOptions) (*Calibration, error) {
	return calibrate(ctx, c, clean, o, nil)
}

// calibrate passes over the images that a fit has seen.
func calibrate(ctx context.Context, c Config, clean iter.Seq2[image.Image, error], o CalibrateOptions, seen []string) (*Calibration, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	screen, err := NewScreen(c.Model, o.Policy)
	if err != nil {
		return nil, err
	}
	plan, err := o.plan(c, screen.unlessBlocked(c.scores))
	if err != nil {
		return nil, err
	}
	plan.Key = append(plan.Key, o.Policy)
	rows, err := plan.Run(ctx, asShown(clean), nil)
	if err != nil {
		return nil, err
	}
	rows = unseen(rows, seen)
	rows, err = o.admitted(rows, func(row survey.Row) bool { return row.Values == nil })
	if err != nil {
		return nil, err
	}
	return calibrationOf(c, rows, o.Policy), nil
}

// plan returns a survey that measures the evidence of each image.
func (o CalibrateOptions) plan(c Config, measure func(*Evidence) ([]float32, error)) (survey.Plan, error) {
	_, err := checkRate(o.FPR, math.MaxInt)
	return survey.Plan{
		Model: c.Model, Measure: c.measuring(measure), Seed: o.Seed, Progress: o.Progress,
		Work: work.Folder(o.Work), Key: []any{bind(c)},
	}, err
}

func (c Config) measuring(measure func(*Evidence) ([]float32, error)) func(*nn.Tape, image.Image, nn.Tensor) ([]float32, error) {
	return func(t *nn.Tape, img image.Image, x nn.Tensor) ([]float32, error) {
		e := c.Evidence(t, x)
		e.Image = img
		return measure(e)
	}
}

func (c Config) scores(e *Evidence) ([]float32, error) {
	row := make([]float32, len(c.Detectors))
	return row, c.Score(e, row)
}

func calibrationOf(c Config, rows []survey.Row, policy Policy) *Calibration {
	cal := &Calibration{binding: bind(c), policy: policy.Or(Policy{}), scores: make([][]float32, len(c.Detectors))}
	for _, row := range rows {
		for i, score := range row.Values {
			cal.scores[i] = append(cal.scores[i], score)
		}
	}
	return cal
}
