package spec

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/nn"
)

// A Builder turns a Plan into a suite. It opens each model once, so that detectors with the same view share its passes.
type Builder struct {
	// Options names the models. Its Preset or Bundle, if set, is the guard to measure.
	Options vitshield.Options
	// Model, if set, is attacked in place of the one that Options names. It has any shield on it.
	Model nn.Model
	// Surrogates names the models that a preset learns transferred attacks from, such as [vitshield.DefaultSurrogates].
	Surrogates []string

	plan   Plan
	opened map[string]any
	// These hold what several detectors learn from the same images.
	lessons lessons
	fits    fits
}

// Build returns a suite that lacks only its images and seed.
func (b *Builder) Build(ctx context.Context, p Plan) (s eval.Suite, err error) {
	if b.Options.Preset != "" && (p.Detectors != nil || b.Options.Bundle != "") {
		return s, errors.New("--preset can't join --detector or --bundle: name the preset with --detector")
	}
	if p.Budgets != nil {
		p.Attacks, err = withBudgets(p.Attacks, p.Budgets)
		if err != nil {
			return s, err
		}
	}
	packed, err := b.openGuarded(ctx)
	if err != nil {
		return s, err
	}
	usual := Default(b.Model.Info())
	switch {
	case packed != nil:
		usual.Detectors = nil
	case b.Options.Preset != "":
		usual.Detectors = List{b.Options.Preset}
	}
	b.plan, b.lessons = p.or(usual), lessons{}
	s = eval.Suite{Model: b.Model, Sizes: b.plan.sizes(), FPR: b.Options.FPR, About: b.about()}
	s.At, err = attack.ParseAt(cmp.Or(p.At, "file"))
	if err != nil {
		return s, err
	}
	s.Attacks, err = b.attacks(ctx, b.plan.Attacks)
	if err != nil {
		return s, fmt.Errorf("attack %w", err)
	}
	s.Defences, err = each(b.plan.Defences, asItIs, func(s Spec) (eval.Defence, error) { return b.Defence(ctx, s) })
	if err != nil {
		return s, fmt.Errorf("defence %w", err)
	}
	s.Guards, err = each(b.plan.Detectors, b.everyLayer, func(s Spec) (eval.Guard, error) { return b.guard(ctx, s) })
	if err != nil {
		return s, fmt.Errorf("detector %w", err)
	}
	s.Guards = append(packed, s.Guards...)
	return s, nil
}

// openGuarded sets the model. For a bundle it returns its guard, which the evaluation calibrates anew.
func (b *Builder) openGuarded(ctx context.Context) (_ []eval.Guard, err error) {
	if b.Options.Bundle == "" {
		if b.Model == nil {
			b.Model, err = vitshield.OpenModel(ctx, b.Options)
		}
		return nil, err
	}
	guard, err := vitshield.Load(ctx, b.Options)
	if err != nil {
		return nil, err
	}
	b.Model = guard.Config().Model
	return []eval.Guard{{Name: "bundle", Config: guard.Config()}}, nil
}

func (b *Builder) about() map[string]string {
	about := map[string]string{"model": cmp.Or(b.Options.Model, b.Options.Bundle, vitshield.DefaultModel)}
	if b.Options.Shield != "" {
		about["shield"] = b.Options.Shield
	}
	return about
}

// once returns what open gave when it was first called for a name.
func once[T any](b *Builder, name string, open func() (T, error)) (T, error) {
	if value, ok := b.opened[name].(T); ok {
		return value, nil
	}
	value, err := open()
	if err != nil {
		return value, err
	}
	if b.opened == nil {
		b.opened = map[string]any{}
	}
	b.opened[name] = value
	return value, nil
}

// open returns another classifier, such as a surrogate.
func (b *Builder) open(ctx context.Context, name string) (nn.Model, error) {
	return once(b, "classifier "+name, func() (nn.Model, error) {
		return vitshield.OpenModel(ctx, vitshield.Options{Model: name, Precision: b.Options.Precision, Hub: b.Options.Hub})
	})
}

func (b *Builder) alone(d detect.Detector) detect.Config {
	return detect.Config{Model: b.Model, Detectors: []detect.Detector{d}}
}
