package spec

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/detect/baseline"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/internal/setting"
)

// A detectorKind is the settings of one kind of detector.
type detectorKind interface {
	guard(ctx context.Context, b *Builder) (eval.Guard, error)
}

func detectorRow(name, help string, defaults detectorKind) setting.Row[detectorKind] {
	return setting.Row[detectorKind]{Name: name, Help: help, New: func() detectorKind { return defaults }}
}

// detectors returns a fresh table: the presets, and then their parts and rivals.
func detectors() (table setting.Table[detectorKind]) {
	for _, name := range detect.PresetNames() {
		table = append(table, detectorRow(name, "that preset", newPreset(name)))
	}
	return append(table,
		detectorRow("calibrated", "a calibration's guard, with its own thresholds", new(calibrated)),
		detectorRow("regrid", "a warped view, with no fit", regrid()),
		detectorRow("vitguard-i", "ViTGuard's attention alone", halfOfViTGuard(true)),
		detectorRow("vitguard-ii", "ViTGuard's class token alone", halfOfViTGuard(false)),
		detectorRow("reconstruction", "the error of ViTGuard's reconstruction", &onRecovery{Preset: newPreset("vitguard")}),
		detectorRow("divergence", "its divergence at a temperature", &onRecovery{newPreset("vitguard"), &temperature{10}}),
		detectorRow("squeezing", "feature squeezing", new(squeezing)),
		detectorRow("armro", "masking the most attended patches", new(armro)),
		detectorRow("dae", "a denoising autoencoder", &reconstructor{2000, "dae"}),
		detectorRow("gan", "a GAN's reconstruction", &reconstructor{2000, "gan"}),
		detectorRow("kdbu", "kernel density and uncertainty", &supervised{"kdbu", (*baseline.Reference).FitKDBU}),
		detectorRow("lid", "local intrinsic dimensionality", &supervised{"lid", (*baseline.Reference).FitLID}),
		detectorRow("mscn", "statistics of local contrast", &supervised{"mscn", (*baseline.Reference).FitMSCN}),
		detectorRow("vote", "k of the kinds in of=A+B+C", &vote{K: 1}),
	)
}

// DetectorKinds lists the kinds of detector, the presets first.
func DetectorKinds() []string { return detectors().Names() }

// shortKeys are the keys that a spec may give for two of ViTGuard's long ones.
var shortKeys = map[string]string{"ratio": "mask-ratio", "full": "full-recovery"}

func (b *Builder) guard(ctx context.Context, s Spec) (eval.Guard, error) {
	spelled := s
	for short, long := range shortKeys {
		if value := s.Get(short); value != "" {
			spelled = spelled.Without(short).With(long, value)
		}
	}
	kind, err := detectors().Read(spelled, new(naming))
	if err != nil {
		return eval.Guard{}, err
	}
	g, err := kind.guard(ctx, b)
	g.Name = b.name(s)
	return g, err
}

// everyLayer spreads layer=all into a spec for each of the model's layers.
func (b *Builder) everyLayer(s Spec) (specs []Spec) {
	all := slices.IndexFunc(s.Settings,
		func(t setting.Setting) bool { return t.Key == "layer" && strings.EqualFold(t.Value, "all") })
	if all < 0 {
		return asItIs(s)
	}
	for layer := range b.Model.Info().Layers {
		one := Spec{Kind: s.Kind, Settings: slices.Clone(s.Settings)}
		one.Settings[all].Value = strconv.Itoa(layer)
		specs = append(specs, one)
	}
	return specs
}

type squeezing struct{}

func (squeezing) guard(_ context.Context, b *Builder) (eval.Guard, error) {
	return eval.Guard{Config: b.alone(baseline.FeatureSqueezing{})}, nil
}

// onRecovery reads ViTGuard's reconstructions in an older way: by their error or, given a temperature, their divergence.
type onRecovery struct {
	Preset     *preset      `key:"..."`
	Divergence *temperature `key:"..."`
}

type temperature struct {
	T float32 `key:"t"`
}

func (r *onRecovery) guard(ctx context.Context, b *Builder) (eval.Guard, error) {
	if r.Divergence != nil && r.Divergence.T <= 0 {
		return eval.Guard{}, errors.New("the temperature must be above zero")
	}
	g, err := r.Preset.guard(ctx, b)
	if err != nil {
		return g, err
	}
	g.Config.Attention = false
	g.Config.Detectors = []detect.Detector{baseline.ReconstructionLoss{View: g.Config.Views[0]}}
	if r.Divergence != nil {
		g.Config.Detectors[0] = baseline.Divergence{View: g.Config.Views[0], Temperature: r.Divergence.T}
	}
	return g, nil
}
