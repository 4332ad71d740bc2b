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
)

func stream(images []image.Image) baseline.Images {
	return func(yield func(image.Image, error) bool) {
		for _, img := range images {
			if !yield(img, nil) {
				return
			}
		}
	}
}

func (b *Builder) reconstructor(r *reader) eval.Guard {
	kind, steps := r.Kind, r.int("steps", 2000)
	return eval.Guard{Settings: fmt.Sprintf("%s, trained for %d steps", kind, steps), Fit: func(ctx context.Context, f *eval.Fitting) (detect.Config, error) {
		clean, err := f.Clean()
		if err != nil {
			return detect.Config{}, err
		}
		var d detect.Detector
		if options := (baseline.TrainOptions{Steps: steps, Seed: f.Seed()}); kind == "dae" {
			d, err = baseline.TrainAutoencoder(ctx, b.Model, stream(clean), options)
		} else {
			d, err = baseline.TrainGAN(ctx, b.Model, stream(clean), options)
		}
		return b.alone(d), err
	}}
}

// lessons is what the supervised detectors learn from. They share it, since it costs a pass over every fitting image.
type lessons struct {
	attacks []eval.Attack

	fitting         *eval.Fitting // that the rest was made from
	reference       *baseline.Reference
	clean, attacked []baseline.Features
}

func (b *Builder) supervised(kind string) (g eval.Guard, err error) {
	l := &b.lessons
	if l.attacks == nil {
		if l.attacks, err = each(b.plan.FitAttacks, b.attack); err != nil {
			return g, fmt.Errorf("the attack to fit on, %w", err)
		}
	}
	if len(l.attacks) == 0 {
		return g, errors.New("it needs an attack to be fitted on")
	}
	var attacks []string
	for _, a := range l.attacks {
		attacks = append(attacks, a.String())
	}
	g.Settings = kind + ", fitted on " + strings.Join(attacks, " and ")
	g.Fit = func(ctx context.Context, f *eval.Fitting) (detect.Config, error) {
		if err := b.study(ctx, f); err != nil {
			return detect.Config{}, err
		}
		fit := map[string]func(context.Context, []baseline.Features, []baseline.Features) (*baseline.Learned, error){
			"kdbu": l.reference.FitKDBU, "lid": l.reference.FitLID, "mscn": l.reference.FitMSCN,
		}
		d, err := fit[kind](ctx, l.clean, l.attacked)
		return b.alone(d), err
	}
	return g, nil
}

// study takes the first half of the fitting images for examples, clean and attacked, and the second for the reference.
func (b *Builder) study(ctx context.Context, f *eval.Fitting) error {
	l := &b.lessons
	if l.fitting == f {
		return nil
	}
	clean, err := f.Clean()
	if err != nil {
		return err
	}
	half := len(clean) / 2
	if l.reference, err = baseline.NewReference(ctx, b.Model, stream(clean[half:])); err != nil {
		return fmt.Errorf("half of the %d fitting images make the reference: %w", len(clean), err)
	}
	var attacked []image.Image
	for _, a := range l.attacks {
		if a.Images == 0 || a.Images > half {
			a.Images = half
		}
		successes, err := f.Adversarial(a)
		if err != nil {
			return err
		}
		attacked = append(attacked, successes...)
	}
	if l.clean, err = l.reference.Measure(ctx, stream(clean[:half]), f.Seed()); err != nil {
		return err
	}
	if l.attacked, err = l.reference.Measure(ctx, stream(attacked), f.Seed()); err == nil {
		l.fitting = f
	}
	return err
}
