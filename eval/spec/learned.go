package spec

import (
	"context"
	"errors"
	"fmt"
	"image"
	"strings"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/detect/baseline"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/internal/batch"
)

// reconstructor is a detector that trains a network to rebuild clean images.
type reconstructor struct {
	Steps int `key:"steps" min:"1"`
	name  string
}

func (r *reconstructor) guard(_ context.Context, b *Builder) (eval.Guard, error) {
	fit := func(ctx context.Context, f *eval.Fitting) (detect.Config, error) {
		clean, err := f.Clean()
		if err != nil {
			return detect.Config{}, err
		}
		options := baseline.TrainOptions{Steps: r.Steps, Seed: f.Seed()}
		if r.name == "gan" {
			d, err := baseline.TrainGAN(ctx, b.Model, batch.Of(clean), options)
			return b.alone(d), err
		}
		d, err := baseline.TrainAutoencoder(ctx, b.Model, batch.Of(clean), options)
		return b.alone(d), err
	}
	return eval.Guard{Settings: fmt.Sprintf("%s, trained for %d steps", r.name, r.Steps), Fit: fit}, nil
}

// supervised is a detector that learns from clean and attacked images.
type supervised struct {
	name string
	fit  func(r *baseline.Reference, ctx context.Context, clean, attacked []baseline.Features) (*baseline.Learned, error)
}

// lessons is what the supervised detectors learn from. They share it, since it costs a pass over every fitting image.
type lessons struct {
	fitting         *eval.Fitting // that the rest was made from
	reference       *baseline.Reference
	clean, attacked []baseline.Features
}

func (s *supervised) guard(ctx context.Context, b *Builder) (g eval.Guard, err error) {
	attacks, err := b.attacks(ctx, b.plan.FitAttacks)
	if err != nil {
		return g, fmt.Errorf("the attack to fit on, %w", err)
	}
	if len(attacks) == 0 {
		return g, errors.New("it needs an attack to be fitted on")
	}
	g.Settings = settingsOf(s.name+", fitted on ", attacks)
	g.Fit = func(ctx context.Context, f *eval.Fitting) (detect.Config, error) {
		if err := b.study(ctx, f, attacks); err != nil {
			return detect.Config{}, err
		}
		d, err := s.fit(b.lessons.reference, ctx, b.lessons.clean, b.lessons.attacked)
		return b.alone(d), err
	}
	return g, nil
}

// settingsOf describes something by its parts, or returns nothing if one of them has no description.
func settingsOf[T fmt.Stringer](whole string, parts []T) string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.String()
		if texts[i] == "" {
			return ""
		}
	}
	return whole + strings.Join(texts, " and ")
}

// study takes the first half of the fitting images for examples, clean and attacked, and the second for the reference.
func (b *Builder) study(ctx context.Context, f *eval.Fitting, attacks []eval.Attack) error {
	if b.lessons.fitting == f {
		return nil
	}
	clean, err := f.Clean()
	if err != nil {
		return err
	}
	half, l := len(clean)/2, lessons{fitting: f}
	l.reference, err = baseline.NewReference(ctx, b.Model, batch.Of(clean[half:]))
	if err != nil {
		return fmt.Errorf("half of the %d fitting images make the reference: %w", len(clean), err)
	}
	var attacked []image.Image
	for _, a := range attacks {
		if a.Images == 0 || a.Images > half {
			a.Images = half
		}
		successes, err := f.Adversarial(a)
		if err != nil {
			return err
		}
		attacked = append(attacked, successes...)
	}
	l.clean, err = l.reference.Measure(ctx, batch.Of(clean[:half]), f.Seed())
	if err != nil {
		return err
	}
	l.attacked, err = l.reference.Measure(ctx, batch.Of(attacked), f.Seed())
	if err == nil {
		b.lessons = l
	}
	return err
}
