package spec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/nn"
)

// A Builder turns a Plan into a suite. It opens each model once, so that detectors with the same view share its passes.
type Builder struct {
	// Options names the models. Its Calibration or Bundle, if set, is measured as it stands, before any other
	// detector. Its Preset is short for one detector.
	Options vitshield.Options
	// Model, if set, is attacked in place of the one that Options names. It has any shield on it.
	Model nn.Model
	// Surrogates names the models that a preset learns transferred attacks from: see [vitshield.OpenSurrogates].
	Surrogates []string

	// Paths, if set, lead to the images, which Walk says how to read. See [eval.Suite.FindImages] for Reference.
	Paths, Reference []string
	Walk             dataset.Options

	plan   Plan
	opened map[string]any
	names  map[string]string // in the report, by the text of a spec
	// These hold what several detectors learn from the same images.
	lessons lessons
	fits    fits
}

// Build returns a suite that lacks only its seed, and its images if the builder has no paths.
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
	s, err = b.start(ctx)
	if err != nil {
		return s, err
	}
	usual := Default(b.Model.Info())
	switch {
	case s.Guards != nil:
		usual.Detectors = nil
	case b.Options.Preset != "":
		usual.Detectors = List{b.Options.Preset}
	}
	if size := b.Options.PatchSize; size != 0 && s.Guards == nil {
		if !strings.EqualFold(b.Options.Preset, "patch") {
			return s, errors.New("--patch-size needs --preset patch; with --detector, write patch:patch-size=N")
		}
		usual.Detectors = List{fmt.Sprint("patch:as=patch,patch-size=", size)}
	}
	b.plan, b.lessons = p.or(usual), lessons{}
	s.Sizes, s.About = b.plan.sizes(), b.about()
	s.At, err = attack.ParseAt(cmp.Or(p.At, "file"))
	if err == nil && b.Paths != nil {
		err = s.FindImages(b.Paths, b.Reference, b.Walk) // before any further model is downloaded
	}
	if err != nil {
		return s, err
	}
	guards, err := each(b.plan.Detectors, b.everyLayer, func(s Spec) (eval.Guard, error) { return b.guard(ctx, s) })
	if err != nil {
		return s, fmt.Errorf("detector %w", err)
	}
	s.Guards = append(s.Guards, guards...)
	s.Attacks, err = b.attacks(ctx, b.plan.Attacks)
	if err != nil {
		return s, fmt.Errorf("attack %w", err)
	}
	s.Defences, err = each(b.plan.Defences, asItIs, func(s Spec) (eval.Defence, error) { return b.Defence(ctx, s) })
	if err != nil {
		return s, fmt.Errorf("defence %w", err)
	}
	return s, nil
}

// start opens the model. A deployed guard comes with its own, and with its rate and policy unless the options change them.
func (b *Builder) start(ctx context.Context) (s eval.Suite, err error) {
	if b.Options.Bundle == "" && b.Options.Calibration == "" {
		if b.Model == nil {
			b.Model, err = vitshield.OpenModel(ctx, b.Options)
		}
		return eval.Suite{Model: b.Model, FPR: b.Options.FPR, Policy: b.Options.Policy}, err
	}
	guard, err := vitshield.Load(ctx, b.Options)
	if err != nil {
		return s, err
	}
	deployed := eval.Guard{Name: "bundle", Config: guard.Config(), Calibration: guard.Calibration()}
	if b.Options.Bundle == "" {
		deployed.Name = shortPath(b.Options.Calibration)
	}
	b.Model = deployed.Config.Model
	return eval.Suite{Model: b.Model, FPR: guard.FPR(), Policy: guard.Policy(), Guards: []eval.Guard{deployed}}, nil
}

func (b *Builder) about() map[string]string {
	o, about := b.Options, map[string]string{}
	for key, name := range map[string]string{
		"model": cmp.Or(o.Model, o.Bundle, vitshield.DefaultModel), "shield": o.Shield, "calibration": o.Calibration,
	} {
		if name != "" {
			about[key] = shortPath(name)
		}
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
