package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/eval/spec"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

func attackKinds() []string { return append(attack.Names(), "adaptive") }

// suite opens the models, and builds what the flags ask for.
func (e *evaluation) suite(ctx context.Context) (s eval.Suite, err error) {
	if e.options.Preset != "" {
		if e.plan.Detectors != nil || e.options.Bundle != "" {
			return s, errors.New("--preset can't join --detector or --bundle: name the preset with --detector")
		}
		e.plan.Detectors = []string{e.options.Preset}
	}
	if e.budgets != nil {
		if err := e.applyBudgets(); err != nil {
			return s, err
		}
	}
	model, packed, err := e.openGuarded(ctx)
	if err != nil {
		return s, err
	}
	plan := spec.Default(model.Info())
	if packed != nil {
		plan.Detectors = nil
	}
	if e.plan.Successes > 0 {
		plan.Images = 0
	}
	for i, l := range e.plan.Lists() {
		if *l.Specs != nil {
			*plan.Lists()[i].Specs = slices.DeleteFunc(*l.Specs, func(text string) bool { return strings.EqualFold(text, "none") })
		}
	}
	for i, c := range e.plan.Counts() {
		if e.cmd.Flags().Changed(c.Name) {
			*plan.Counts()[i].Value = *c.Value
		}
	}
	b := spec.Builder{
		Model:      model,
		Attack:     func(s spec.Spec) (eval.Attack, error) { return e.attackOf(ctx, model, s) },
		Classifier: func(name string) (nn.Model, error) { return e.openSurrogate(ctx, name) },
		Surrogates: func() ([]nn.Model, error) { return e.openSurrogates(ctx, *e.surrogates) },
		Saliency: func(name string) (nn.Model, error) {
			return e.openSurrogate(ctx, cmp.Or(name, e.options.Saliency, vitshield.DefaultSaliency))
		},
		MAE: func(name string) (*mae.Model, error) {
			fsys, err := e.options.Hub.Open(ctx, cmp.Or(name, e.options.MAE, vitshield.DefaultMAE))
			if err != nil {
				return nil, err
			}
			return mae.Load(ctx, fsys, nn.LoadOptions{Precision: e.options.Precision})
		},
	}
	s, err = b.Build(plan)
	s.Guards = append(packed, s.Guards...)
	return s, err
}

// openGuarded returns the model and, for a bundle, its guard, which the evaluation calibrates anew.
func (e *evaluation) openGuarded(ctx context.Context) (nn.Model, []eval.Guard, error) {
	if e.options.Bundle == "" {
		model, err := vitshield.OpenModel(ctx, e.options)
		return model, nil, err
	}
	guard, err := vitshield.Load(ctx, e.options)
	if err != nil {
		return nil, nil, err
	}
	return guard.Config().Model, []eval.Guard{{Name: "bundle", Config: guard.Config()}}, nil
}

// applyBudgets gives the budgets of --eps to each attack that can take one and has none.
func (e *evaluation) applyBudgets() error {
	applied := false
	for i, text := range e.plan.Attacks {
		specs, err := spec.Parse(text)
		if err != nil {
			return fmt.Errorf("--attack %w", err)
		}
		s := specs[0]
		takes, _ := attack.SettingsOf(s.Kind)
		if s.Kind == "adaptive" {
			takes = variantFlagNames[strings.ToLower(cmp.Or(s.Get("variant"), "pgd"))]
		}
		if slices.Contains(takes, "eps") && s.Get("eps") == "" {
			separator := map[bool]string{false: ":", true: ","}[strings.Contains(text, ":")]
			e.plan.Attacks[i], applied = text+separator+"eps="+strings.Join(e.budgets, ",eps="), true
		}
	}
	if !applied {
		return errors.New("--eps needs an --attack that has a budget and sets none, such as --attack pgd")
	}
	return nil
}

// attackOf reads a spec's settings as the attack command's flags, so that the two commands mean the same by them.
func (e *evaluation) attackOf(ctx context.Context, model nn.Model, s spec.Spec) (a eval.Attack, err error) {
	// Flags are bound to an app of their own, or declaring them would reset this one's options.
	cmd, shared := new(cobra.Command), new(cobra.Command)
	choice := new(app).adaptiveFlags(cmd)
	new(app).guardFlags(shared)
	choice.app, choice.method = e.app, s.Kind
	for _, setting := range s.Settings {
		if key := setting.Key; key == "method" || key == "at" || cmd.Flags().Lookup(key) == nil || shared.Flags().Lookup(key) != nil {
			return a, fmt.Errorf("no setting %q: see the method's flags in vitshield attack --help", key)
		}
		if err := cmd.Flags().Set(setting.Key, setting.Value); err != nil {
			return a, err
		}
	}
	if err := choice.parse(); err != nil {
		return a, err
	}
	if s.Kind == "adaptive" {
		a.Adapt = func(g *detect.Guard) (attack.Attack, error) {
			choice.guard = g
			return choice.adapt(), nil
		}
		return a, nil
	}
	if a.Method, err = choice.build(ctx, model); err != nil {
		return a, err
	}
	a.Settings, err = filesOf(choice.attackChoice)
	return a, err
}

// filesOf returns a digest of the files that an attack reads, if any: its stored images hold only while these stay the same.
func filesOf(c *attackChoice) (string, error) {
	digest := sha256.New()
	switch {
	case c.modules != "":
		data, err := os.ReadFile(c.modules)
		if err != nil {
			return "", err
		}
		digest.Write(data)
	case c.method == "igo":
		targets, err := targetImages(c.targetImage)
		if err != nil {
			return "", err
		}
		for _, open := range targets {
			img, err := open()
			if err == nil {
				err = pixels.EncodePNG(digest, img)
			}
			if err != nil {
				return "", err
			}
		}
	default:
		return "", nil
	}
	return fmt.Sprintf("with files %x", digest.Sum(nil)[:16]), nil
}
