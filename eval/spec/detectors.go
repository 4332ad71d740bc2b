package spec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/detect/baseline"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/mae"
)

// DetectorKinds lists the kinds of detector, the presets first.
func DetectorKinds() []string {
	return append(detect.PresetNames(), strings.Fields("calibrated regrid vitguard-i vitguard-ii reconstruction divergence squeezing armro dae gan kdbu lid mscn vote")...)
}

// guards builds one detector, or one for each layer under layer=all.
func (b *Builder) guards(r *reader) (guards []eval.Guard, _ error) {
	all := slices.IndexFunc(r.Settings, func(s Setting) bool { return s.Key == "layer" && strings.EqualFold(s.Value, "all") })
	if all < 0 {
		g, err := b.guard(r)
		if err != nil {
			return nil, err
		}
		g.Name = r.name()
		return []eval.Guard{g}, r.done()
	}
	for layer := range b.Model.Info().Layers {
		one := Spec{r.Kind, slices.Clone(r.Settings)}
		one.Settings[all].Value = strconv.Itoa(layer)
		built, err := b.guards(read(one))
		if err != nil {
			return nil, err
		}
		guards = append(guards, built...)
	}
	return guards, nil
}

func (b *Builder) guard(r *reader) (g eval.Guard, err error) {
	switch r.Kind {
	case "vitguard", "vitguard-i", "vitguard-ii":
		settings := detect.DefaultViTGuard()
		settings.Layer, settings.Attention, settings.CLS = r.int("layer", settings.Layer), r.Kind != "vitguard-ii", r.Kind != "vitguard-i"
		g.Config, err = b.vitguard(r, settings)
	case "reconstruction", "divergence":
		g.Config, err = b.onRecovery(r)
	case "squeezing":
		g.Config = b.alone(baseline.FeatureSqueezing{})
	case "armro":
		var armro *baseline.ARMRO
		armro, err = baseline.NewARMRO(b.Model)
		g.Config = b.alone(armro)
	case "dae", "gan":
		g = b.reconstructor(r)
	case "kdbu", "lid", "mscn":
		g, err = b.supervised(r.Kind)
	case "vote":
		g, err = b.vote(r)
	case "regrid":
		g.Config, err = detect.DefaultRegrid().Config(b.Model)
	case "calibrated":
		g, err = b.calibrated(r)
	default:
		g, err = b.preset(r)
	}
	return g, err
}

func (b *Builder) alone(d detect.Detector) detect.Config {
	return detect.Config{Model: b.Model, Detectors: []detect.Detector{d}}
}

func (b *Builder) vitguard(r *reader, s detect.ViTGuard) (_ detect.Config, err error) {
	s.Masks, s.Ratio, s.Full = r.int("masks", s.Masks), r.float("ratio", s.Ratio), r.bool("full", s.Full)
	if err := s.Masking.UnmarshalText([]byte(r.text("masking", s.Masking.String()))); err != nil {
		return detect.Config{}, err
	}
	models, name := detect.Models{Classifier: b.Model}, r.text("mae", "")
	if s.Masking != mae.Random {
		if models.Saliency, err = cached(b.saliency, r.text("saliency", ""), b.Saliency); err != nil {
			return detect.Config{}, err
		}
	}
	if models.MAE, err = cached(b.maes, name, b.MAE); err != nil {
		return detect.Config{}, err
	}
	return s.Config(models)
}

// onRecovery builds the detectors that read ViTGuard's reconstructions in older ways.
func (b *Builder) onRecovery(r *reader) (detect.Config, error) {
	c, err := b.vitguard(r, detect.DefaultViTGuard())
	if err != nil {
		return c, err
	}
	c.Attention, c.Detectors = false, []detect.Detector{baseline.ReconstructionLoss{View: c.Recovery}}
	if r.Kind == "divergence" {
		temperature := r.float("t", 10)
		if !(temperature > 0) {
			return c, errors.New("the temperature must be above zero")
		}
		c.Detectors[0] = baseline.Divergence{View: c.Recovery, Temperature: float32(temperature)}
	}
	return c, nil
}

// vote joins the detectors of other kinds, each with its own settings, and flags an image that k of them find unusual.
func (b *Builder) vote(r *reader) (g eval.Guard, err error) {
	kinds := strings.Split(strings.ToLower(r.text("of", "")), "+")
	if len(kinds) < 2 {
		return g, errors.New("name two kinds or more, as in vote:of=default+squeezing+mscn,k=2")
	}
	k := r.int("k", 1)
	if k < 1 {
		return g, errors.New("k must be 1 or more")
	}
	members := make([]eval.Guard, len(kinds))
	for i, kind := range kinds {
		if members[i], err = b.guard(read(Spec{Kind: kind})); err != nil {
			return g, fmt.Errorf("%s: %w", kind, err)
		}
		g.Settings += members[i].String() + "; "
	}
	g.Settings += detect.Vote(k).String()
	join := func(ctx context.Context, f *eval.Fitting) (_ detect.Config, err error) {
		joint := detect.Config{Model: b.Model, Rule: detect.Vote(k)}
		for _, m := range members {
			if m.Fit != nil {
				if m.Config, err = m.Fit(ctx, f); err != nil {
					return joint, err
				}
			}
			joint.Detectors, joint.Attention = append(joint.Detectors, m.Config.Detectors...), joint.Attention || m.Config.Attention
			joint.Views, joint.Patches = append(joint.Views, m.Config.Views...), joint.Patches || m.Config.Patches
			joint.Recovery = cmp.Or(joint.Recovery, m.Config.Recovery)
		}
		return joint, nil
	}
	if slices.ContainsFunc(members, func(m eval.Guard) bool { return m.Fit != nil }) {
		g.Fit = join
		return g, nil
	}
	g.Config, err = join(context.Background(), nil)
	return g, err
}
