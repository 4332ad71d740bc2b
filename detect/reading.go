package detect

import (
	"errors"
	"slices"

	"github.com/vitshield/vitshield/nn"
)

// A reading is what the passes over one image give the scores of a Learned guard. A study keeps readings, so it can
// teach a witness, fit a score and set thresholds with no further pass.
type reading struct {
	opinions
	features nn.Tensor // empty for a quick guard
}

// A judge is a Detector that needs no more than a reading.
type judge interface {
	judge(t *nn.Tape, r reading) nn.Tensor
}

// A layout flattens readings to numbers, and back: the plain detectors' scores, the features, the model's two rows of
// logits, and then any testimony.
type layout struct{ scores, features, classes int }

// measure returns an image's numbers. The scores are left at zero unless c has detectors.
func (l layout) measure(c Config, p panel) func(e *Evidence) ([]float32, error) {
	return func(e *Evidence) ([]float32, error) {
		var r reading
		if l.features > 0 {
			r.features = features(e, p.view)
		}
		r.opinions = p.ask(e)
		scores := make([]float32, l.scores)
		if err := e.Tape.Err(); err != nil {
			return nil, err
		}
		if err := c.Score(e, scores); err != nil {
			return nil, err
		}
		values := slices.Concat(scores, r.features.Data, r.own.Data, r.warped.Data, r.testimony.Data)
		if slices.ContainsFunc(values, func(v float32) bool { return !finite(v) }) {
			return nil, errors.New("a model gave a value that is not finite")
		}
		return values, nil
	}
}

// measureExample is measure for fit.Plan.Features.
func (l layout) measureExample(c Config, p panel) func(t *nn.Tape, x nn.Tensor, unless int) ([]float32, error) {
	measure := l.measure(Config{}, p)
	return func(t *nn.Tape, x nn.Tensor, unless int) ([]float32, error) {
		e := c.Evidence(t, x)
		if unless >= 0 {
			answer, err := e.predict(e.View(nil, 0).Logits)
			if err != nil || answer.Label == unless {
				return nil, err
			}
		}
		return measure(e)
	}
}

// retexture returns a copy of an image's numbers, with the spectrum of x in place of its own.
func (l layout) retexture(t *nn.Tape, values []float32, x nn.Tensor) []float32 {
	values = slices.Clone(values)
	copy(values[l.scores:], spectrum(t, x).Data)
	return values
}

// outputs is fit.Plan.Outputs.
func (l layout) outputs(values []float32) [][]float32 {
	r := l.read(values)
	if r.testimony.Data == nil {
		return [][]float32{r.own.Data}
	}
	return [][]float32{r.own.Data, r.testimony.Data}
}

func (l layout) read(values []float32) (r reading) {
	values = values[l.scores:]
	next := func(n int, shape ...int) (x nn.Tensor) {
		if n > 0 {
			x = nn.FromSlice(values[:n], append(shape, n)...)
		}
		values = values[n:]
		return x
	}
	r.features = next(l.features)
	r.own = next(l.classes, 1)
	r.warped = next(l.classes, 1)
	r.testimony = next(len(values), 1)
	return r
}
