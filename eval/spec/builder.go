package spec

import (
	"cmp"
	"fmt"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/nn"
)

// A Builder turns a Plan into a suite. It opens each model once, so that detectors with the same view share its passes.
// Its functions are called only where a spec needs them, with an empty name for the default.
type Builder struct {
	// Model has any shield on it.
	Model nn.Model
	// MAE opens an autoencoder, and Saliency the model that salient masks follow.
	MAE      func(name string) (*mae.Model, error)
	Saliency func(name string) (nn.Model, error)
	// Classifier opens a model that stands as a defence.
	Classifier func(name string) (nn.Model, error)
	// Surrogates, if set, opens the models that a preset learns transferred attacks from.
	Surrogates func() ([]nn.Model, error)
	// Attack fills in the Method or Adapt of an attack, and its Settings.
	Attack func(s Spec) (eval.Attack, error)

	maes     map[string]*mae.Model
	saliency map[string]nn.Model
	lessons  lessons
	plan     Plan
	// fit is the presets' learned score, made from the images of fitting.
	fit     *detect.Fit
	fitting *eval.Fitting
}

// Build returns a suite that lacks only its images, place, seed and rate.
func (b *Builder) Build(p Plan) (s eval.Suite, err error) {
	b.plan, b.maes, b.saliency, b.lessons = p, map[string]*mae.Model{}, map[string]nn.Model{}, lessons{}
	s = eval.Suite{Model: b.Model, Sizes: p.Sizes}
	if s.Attacks, err = each(p.Attacks, b.attack); err != nil {
		return s, fmt.Errorf("attack %w", err)
	}
	if s.Defences, err = each(p.Defences, b.defence); err != nil {
		return s, fmt.Errorf("defence %w", err)
	}
	if s.Guards, err = each(p.Detectors, b.guards); err != nil {
		return s, fmt.Errorf("detector %w", err)
	}
	return s, nil
}

func cached[T any](cache map[string]T, name string, open func(string) (T, error)) (value T, err error) {
	value, ok := cache[name]
	if ok {
		return value, nil
	}
	if open == nil {
		return value, fmt.Errorf("the builder can't open the model %q", name)
	}
	if value, err = open(name); err == nil {
		cache[name] = value
	}
	return value, err
}

func (b *Builder) attack(r *reader) ([]eval.Attack, error) {
	counts := []string{"images", "successes", "tries"}
	a, err := b.Attack(r.without(append(counts, "as", "against")...))
	if err != nil {
		return nil, err
	}
	a.Name, a.Against, a.Tries = r.name(counts...), r.text("against", ""), cmp.Or(b.plan.Tries, 10)
	if a.Adapt != nil {
		a.Tries = cmp.Or(b.plan.Tries, 100)
	}
	a.Images, a.Successes, a.Tries = r.int("images", b.plan.Images), r.int("successes", b.plan.Successes), r.int("tries", a.Tries)
	a.Sweep = r.without(append(counts, "as", "eps")...).String()
	return []eval.Attack{a}, cmp.Or(r.errs...)
}
