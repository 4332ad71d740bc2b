package vitshield

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/vitshield/vitshield/convnet"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/neuroshield"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/weights/hub"
)

// OpenModel returns the classifier that the options name, with their shield on it and no guard.
func OpenModel(ctx context.Context, o Options) (nn.Model, error) {
	m, err := OpenModels(ctx, o, detect.Preset{})
	if err != nil {
		return nil, err
	}
	return m.Shielded()
}

// OpenModels returns the classifier, and whichever other models a preset needs.
func OpenModels(ctx context.Context, o Options, p detect.Preset) (m detect.Models, err error) {
	if o.Bundle != "" {
		b, err := o.readBundle(ctx)
		if err != nil {
			return m, err
		}
		return b.Models, nil
	}
	if o.Shield != "" {
		if m.Shield, err = neuroshield.Open(o.Shield); err != nil {
			return m, err
		}
	}
	if m.Classifier, err = open(ctx, o, cmp.Or(o.Model, DefaultModel), models.Load); err != nil {
		return m, err
	}
	if _, err := m.Shielded(); err != nil {
		return m, fmt.Errorf("%s: %w", o.Shield, err)
	}
	return o.withCompanions(ctx, m, p)
}

// withCompanions adds the models that a preset needs besides the classifier.
func (o Options) withCompanions(ctx context.Context, m detect.Models, p detect.Preset) (_ detect.Models, err error) {
	if p.Needs().MAE {
		m.MAE, err = open(ctx, o, cmp.Or(o.MAE, DefaultMAE), mae.Load)
	}
	if err == nil && p.Needs().Saliency {
		m.Saliency, err = open(ctx, o, cmp.Or(o.Saliency, DefaultSaliency), models.Load)
	}
	if err == nil && p.Needs().Witness {
		m.Witness, err = OpenWitness(ctx, o, m.Classifier)
	}
	return m, err
}

// OpenWitness returns the witness that the options name for a classifier, or nil if they name "none".
func OpenWitness(ctx context.Context, o Options, classifier nn.Model) (nn.Model, error) {
	if isNone(o.Witness) {
		return nil, nil
	}
	name := DefaultWitness
	if _, ok := classifier.(*convnet.Model); ok {
		name = DefaultResNetWitness
	}
	witness, err := open(ctx, o, cmp.Or(o.Witness, name), models.Load)
	if err != nil {
		return nil, fmt.Errorf("the guard's witness (name a folder, or none, with --witness): %w", err)
	}
	return witness, nil
}

func isNone(name string) bool { return strings.EqualFold(name, "none") }

func open[M any](ctx context.Context, o Options, name string, load func(context.Context, fs.FS, nn.LoadOptions) (M, error)) (none M, _ error) {
	if o.Hub == nil {
		o.Hub = hub.FromEnv()
	}
	client, options := *o.Hub, nn.LoadOptions{Precision: o.Precision}
	if client.Accept == nil {
		client.Accept = func(settings fs.FS) error {
			_, err := load(ctx, settings, options)
			return err
		}
	}
	fsys, err := client.Open(ctx, name)
	if err != nil {
		return none, err
	}
	m, err := load(ctx, fsys, options)
	if err != nil {
		return none, fmt.Errorf("%s: %w", name, err)
	}
	return m, nil
}
