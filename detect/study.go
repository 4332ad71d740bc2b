package detect

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"iter"
	"slices"

	"github.com/vitshield/vitshield/internal/fit"
	"github.com/vitshield/vitshield/internal/survey"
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

// A Study is the costly part of calibrating a Learned preset: the readings of attacked, changed and clean images.
type Study struct {
	measured *fit.Study
	layout   layout
	name     string
	learned  Learned
	models   Models
	options  CalibrateOptions
	screen   *Screen
	// taught means that the witness learned its head from this study's examples.
	taught bool
}

// Study splits clean images at random. It keeps most for the threshold alone. If the preset NeedsFit, it attacks and
// changes up to 300 others, which takes thousands of passes of the model, and needs its gradients.
func (p Preset) Study(ctx context.Context, m Models, clean iter.Seq2[image.Image, error], o CalibrateOptions) (*Study, error) {
	return p.study(ctx, m, clean, o, func(n int) (int, error) {
		if p.NeedsFit() {
			return SpareImages(n, o.FPR)
		}
		// A witness may have a third, but none that the rate needs.
		return min(n/3, n-MinImages(cmp.Or(o.FPR, DefaultFPR))), nil
	})
}

// FitOn returns the preset with a fit made on these images, or on 300 of them, for a caller who has set others aside
// for the threshold.
func (p Preset) FitOn(ctx context.Context, m Models, clean iter.Seq2[image.Image, error], o CalibrateOptions) (Preset, error) {
	s, err := p.study(ctx, m, clean, o, func(n int) (int, error) {
		if n == 0 {
			return 0, fmt.Errorf("%w: there are none", ErrTooFewToFit)
		}
		return n, nil
	})
	if err != nil {
		return p, err
	}
	return s.preset(ctx, nil)
}

func (p Preset) study(ctx context.Context, m Models, clean iter.Seq2[image.Image, error], o CalibrateOptions,
	spare func(int) (int, error),
) (*Study, error) {
	l, ok := p.learned()
	if !ok {
		return nil, fmt.Errorf("the preset %s has nothing to learn", p.Name)
	}
	m, err := m.wearingShield()
	if err != nil {
		return nil, err
	}
	screen, err := NewScreen(m.Classifier, o.Policy)
	if err != nil {
		return nil, err
	}
	s := &Study{name: p.Name, learned: l, models: m, options: o, screen: screen}
	s.chooseWitness()
	plan, err := s.plan(spare)
	if err != nil {
		return nil, err
	}
	if s.measured, err = plan.Study(ctx, asShown(clean)); err != nil {
		return nil, err
	}
	s.measured.Held = unseen(s.measured.Held, p.FittedOn())
	return s, s.prepareWitness(ctx)
}

// plan says what to measure, and how many images to spend on learning.
func (s *Study) plan(spare func(int) (int, error)) (p fit.Plan, err error) {
	l, info := s.learned, s.models.Classifier.Info()
	c, err := l.plain(s.models)
	if err != nil {
		return p, err
	}
	asked := panel{view: l.Warp}
	if l.Witness != nil {
		if asked.witness, err = l.Witness.untaught(s.models); err != nil {
			return p, err
		}
	}
	s.layout = layout{scores: len(c.Detectors), classes: len(info.Classes)}
	if !l.Quick {
		s.layout.features = featureCount(info)
	}
	if p.Plan, err = s.options.plan(c, s.layout.measure(c, asked)); err != nil {
		return p, err
	}
	p.Key = append(p.Key, asked.String(), s.layout.features)
	p.Features = s.layout.measureExample(c, asked)
	p.Outputs = s.layout.outputs
	p.Retexture = s.layout.retexture
	p.Attacks, p.Surrogates = Preset{Method: l}.NeedsFit(), s.options.Surrogates
	p.Small = isSmall(s.models.Classifier)
	p.Teaches = s.witnessLacksClasses()
	p.Spare = func(n int) (int, error) {
		most, err := spare(n)
		if !p.Attacks && !s.canTeach(most) {
			most = 0
		}
		return most, err
	}
	return p, nil
}

// preset returns the settings with all that they had to learn.
func (s *Study) preset(ctx context.Context, without []string) (Preset, error) {
	l := s.learned
	p := Preset{s.name, &l}
	if !p.NeedsFit() {
		return p, nil
	}
	examples, err := fit.Without(s.measured.Examples, without)
	if err != nil {
		return p, err
	}
	l.Fit, err = s.measured.Regress(ctx, s.described(ctx, examples, []*witness{nil}, panel.allFeatures), s.measured.Fitted)
	if err != nil || l.Witness == nil {
		return p, err
	}
	witnesses, err := s.standIns()
	if err != nil {
		return p, err
	}
	l.FitAlone = l.Fit
	l.Fit, err = s.measured.Regress(ctx, s.described(ctx, examples, witnesses, panel.allFeatures), s.measured.Fitted)
	if err != nil || l.Shortcut == nil {
		return p, err
	}
	l.Shortcut, err = l.Shortcut.fitted(ctx, s.measured, s.described(ctx, examples, witnesses, panel.glanceFeatures))
	return p, err
}

// described returns the examples with features in place of their readings. The witnesses take turns by source.
func (s *Study) described(ctx context.Context, examples []fit.Example, witnesses []*witness,
	features func(panel, *nn.Tape, reading) nn.Tensor,
) []fit.Example {
	t := nn.NewTape(ctx)
	examples = slices.Clone(examples)
	for i, e := range examples {
		t.Reset(ctx)
		asked := panel{witness: witnesses[e.Source%len(witnesses)]}
		examples[i].Values = slices.Clone(features(asked, t, s.layout.read(e.Values)).Data)
	}
	return examples
}

// Calibration fits the score and sets its thresholds, with no pass of the model. It leaves out any classes of attack
// that are named, which shows what the guard makes of attacks that it has never seen.
func (s *Study) Calibration(ctx context.Context, without ...string) (*Calibration, error) {
	blocked := func(row survey.Row) bool { return s.screen.Blocks(s.layout.read(row.Values).own.Data) }
	held, err := s.options.admitted(s.measured.Held, blocked)
	if err != nil {
		return nil, err
	}
	p, err := s.preset(ctx, without)
	if err != nil {
		return nil, err
	}
	cal, err := s.thresholds(ctx, p, held)
	if err == nil && p.Needs().Witness {
		cal.alone, err = s.thresholds(ctx, p.alone(), held)
	}
	return cal, err
}

// thresholds scores the held images' readings.
func (s *Study) thresholds(ctx context.Context, p Preset, held []survey.Row) (*Calibration, error) {
	c, err := p.Config(s.models)
	if err != nil {
		return nil, err
	}
	t, rows := nn.NewTape(ctx), slices.Clone(held)
	for i, row := range rows {
		t.Reset(ctx)
		var scores []float32
		for _, d := range c.Detectors {
			if j, ok := d.(judge); ok {
				scores = append(scores, j.judge(t, s.layout.read(row.Values)).Data[0])
			}
		}
		if err := t.Err(); err != nil {
			return nil, err
		}
		// The plain detectors come after the judges.
		rows[i].Values = append(scores, row.Values[:s.layout.scores]...)
	}
	cal := calibrationOf(c, rows, s.options.Policy)
	cal.preset = &p
	return cal, nil
}
