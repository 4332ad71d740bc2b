package detect

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"runtime"
	"slices"

	"github.com/vitshield/vitshield/internal/damage"
	"github.com/vitshield/vitshield/internal/logistic"
	"github.com/vitshield/vitshield/internal/par"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// An example is the features of one image that a fit learns from.
type example struct {
	class    string
	attack   bool
	features []float32
}

// A source is a clean image that examples are made from.
type source struct {
	name  string
	image image.Image
}

const (
	// fitExamples is about how many attacks a fit makes, and how many harmless changes. No image gives more than maxTurns of each.
	fitExamples = 1500
	maxTurns    = 9
)

// sourceOf shrinks a large image, which bounds a fit's time and memory. The model sees much the same of it.
func sourceOf(e *Evidence, name string) (source, error) {
	const mostPixels = 5 // for each of the model's
	size, input := e.Image.Bounds().Size(), e.Input.Dim(1)*e.Input.Dim(2)
	img, err := damage.Scale(min(1, math.Sqrt(float64(mostPixels*input)/float64(size.X*size.Y))), pixels.Bicubic)(e.Image, nil)
	return source{name, img}, err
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

// examples attacks and damages the sources, on every core. The lessons take turns, so each gets as many images.
func (l Learned) examples(ctx context.Context, c Config, sources []source, o CalibrateOptions) (all []example, _ error) {
	type made struct {
		examples []example
		err      error
	}
	lessons, turns := attackLessons(c.Model.Info(), o.Surrogates), min(maxTurns, (fitExamples+len(sources)-1)/len(sources))
	workspaces, done := make([]workspace, runtime.GOMAXPROCS(0)), 0
	for m := range par.Ordered(len(workspaces), par.Indices(len(sources)), func(worker, i int, _ error) (m made) {
		w, s := &workspaces[worker], sources[i]
		// learn measures what change makes of the source, unless that is nil.
		learn := func(turn int, attack bool, change func(t *nn.Tape) (string, image.Image, error)) {
			if m.err != nil {
				return
			}
			if w.tape.Reset(ctx); o.Seed != nil {
				w.tape.Seed(nn.SeedFor(*o.Seed, fmt.Sprint(s.name, turn, attack)))
			}
			class, img, err := change(&w.tape)
			if m.err = err; img == nil || err != nil {
				return
			}
			w.evidence.reset(c, &w.tape, img, w.tape.Input(img, c.Model.Info().Preprocess))
			values, err := l.measure(&w.evidence)
			m.examples, m.err = append(m.examples, example{class, attack, values}), err
		}
		learn(-1, false, func(*nn.Tape) (string, image.Image, error) { return cleanClass, s.image, nil })
		for turn := i * turns; turn < (i+1)*turns; turn++ {
			learn(turn, false, func(t *nn.Tape) (string, image.Image, error) {
				class, change := harmlessLesson(t.Rand(), turn, s.image.Bounds().Size(), c.Model.Info().Preprocess)
				img, err := change(s.image, t.Rand())
				return class, img, err
			})
			learn(turn, true, func(t *nn.Tape) (string, image.Image, error) {
				lesson := lessons[turn%len(lessons)]
				img, err := lesson.teach(t, c.Model, s.image)
				return lesson.class, img, err
			})
		}
		return m
	}) {
		if m.err != nil {
			return nil, fmt.Errorf("making attacks to learn from: %w", m.err)
		}
		if all, done = append(all, m.examples...), done+1; o.FitProgress != nil {
			o.FitProgress(done, len(sources))
		}
	}
	return all, nil
}

// regress fits the examples. Images names their sources.
func regress(ctx context.Context, examples []example, images []string) (*Fit, error) {
	fit, p := &Fit{Images: images}, logistic.Problem{}
	for _, e := range examples {
		class := slices.IndexFunc(fit.Classes, func(c FitClass) bool { return c.Name == e.class })
		if class < 0 {
			class, fit.Classes, p.Positive = len(fit.Classes), append(fit.Classes, FitClass{Name: e.class, Attack: e.attack}), append(p.Positive, e.attack)
		}
		p.Rows, p.Classes = append(p.Rows, e.features), append(p.Classes, class)
	}
	weights, err := logistic.Fit(ctx, p)
	for i := range weights {
		fit.Classes[i].Weights = weights[i]
	}
	return fit, err
}
