package detect

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"iter"
	"slices"

	"github.com/vitshield/vitshield/internal/fit"
	"github.com/vitshield/vitshield/nn"
)

// MinFitImages is the fewest images that a fit should learn from.
const MinFitImages = fit.MinImages

// ErrTooFewToFit means that the clean images can't serve both a fit and a threshold. Preset.Quick needs fewer.
var ErrTooFewToFit = fit.ErrTooFew

// SpareImages returns how many of n clean images a fit may have, or ErrTooFewToFit. The threshold keeps three times as
// many as the rate needs, so that the rate of this one calibration is near it.
func SpareImages(n int, fpr float64) (int, error) {
	fpr = cmp.Or(fpr, DefaultFPR)
	held := 3 * (MinImages(fpr) + 1)
	if n < held+MinFitImages {
		return 0, fmt.Errorf("%w: a false-alarm rate of %.4g%% needs %d or more different clean images "+
			"(%d to fit on, the rest for the threshold), and there are %d; without a fit it needs %d or more",
			ErrTooFewToFit, 100*fpr, held+MinFitImages, MinFitImages, n, MinImages(fpr))
	}
	return n - held, nil
}

// A Study is the costly part of fitting a preset: what was measured of attacked, damaged and clean images.
type Study struct {
	measured *fit.Study
	name     string
	learned  Learned
	models   Models
}

// Study splits clean images at random. It keeps most for the threshold alone, and attacks and damages up to 300 others.
// That takes about 30,000 passes of the model, which must be differentiable.
func (p Preset) Study(ctx context.Context, m Models, clean iter.Seq2[image.Image, error], o CalibrateOptions) (*Study, error) {
	return p.study(ctx, m, clean, o, func(n int) (int, error) { return SpareImages(n, o.FPR) })
}

// FitOn returns the preset with a fit made on these images, or on 300 of them, for a caller who has set others aside
// for the threshold.
func (p Preset) FitOn(ctx context.Context, m Models, clean iter.Seq2[image.Image, error], o CalibrateOptions) (Preset, error) {
	s, err := p.study(ctx, m, clean, o, func(n int) (int, error) { return n, nil })
	if err != nil {
		return p, err
	}
	return s.preset(ctx, nil)
}

func (p Preset) study(ctx context.Context, m Models, clean iter.Seq2[image.Image, error], o CalibrateOptions,
	spare func(int) (int, error),
) (*Study, error) {
	if !p.NeedsFit() {
		return nil, fmt.Errorf("the preset %s has nothing to learn", p.Name)
	}
	m, err := m.wearingShield()
	if err != nil {
		return nil, err
	}
	l, _ := p.learned()
	c, err := l.unfitted(m)
	if err != nil {
		return nil, err
	}
	// A held image's row is its features, and then the scores of any other detectors.
	plan, err := o.plan(c, func(e *Evidence) ([]float32, error) {
		features, err := l.measure(e)
		if err != nil {
			return nil, err
		}
		scores, err := c.scores(e)
		return append(features, scores...), err
	})
	if err != nil {
		return nil, err
	}
	measured, err := fit.Plan{Plan: plan, Features: c.measuring(l.measure), Surrogates: o.Surrogates, Spare: spare}.Study(ctx, clean)
	return &Study{measured, p.Name, l, m}, err
}

func (s *Study) preset(ctx context.Context, without []string) (_ Preset, err error) {
	examples := s.measured.Examples
	for _, class := range without {
		rest := slices.DeleteFunc(slices.Clone(examples), func(e fit.Example) bool { return e.Attack && e.Class == class })
		if len(rest) == len(examples) {
			return Preset{}, fmt.Errorf("the study has no class of attack %q", class)
		}
		examples = rest
	}
	learned := s.learned
	learned.Fit, err = fit.Regress(ctx, examples, s.measured.Fitted)
	return Preset{s.name, &learned}, err
}

// Calibration fits the score and sets its thresholds, with no pass of the model. It leaves out any classes of attack
// that are named, which shows what the guard makes of attacks that it has never seen.
func (s *Study) Calibration(ctx context.Context, without ...string) (*Calibration, error) {
	p, err := s.preset(ctx, without)
	if err != nil {
		return nil, err
	}
	c, err := p.Config(s.models)
	if err != nil {
		return nil, err
	}
	t, width := nn.NewTape(ctx), featureCount(c.Model.Info())
	rows := slices.Clone(s.measured.Held)
	for i, row := range rows {
		t.Reset(ctx)
		odds := c.Detectors[0].(*oddsOfAttack).judge(t, nn.FromSlice(row.Values[:width], width))
		rows[i].Values = slices.Concat(odds.Data, row.Values[width:])
	}
	cal := calibrationOf(c, rows)
	cal.preset = &p
	return cal, t.Err()
}
