package detect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/nn"
)

// A fit takes from MinFitImages to maxFitImages.
const (
	MinFitImages = 100
	maxFitImages = 300
)

// MinStudyImages returns the fewest clean images from which a preset can be both fitted and calibrated for a rate of false alarms.
// The threshold keeps three times as many as the rate needs, so that the rate of this one calibration is near it.
func MinStudyImages(fpr float64) int { return MinFitImages + 3*(MinImages(cmp.Or(fpr, DefaultFPR))+1) }

// A Study is the costly part of fitting a preset: the features of attacked, damaged and clean images.
type Study struct {
	preset   Preset
	model    nn.Model
	examples []example
	fitted   []string
	// held has, for each image that is kept for the threshold, its features and then the scores of any other detectors.
	held map[string][]float32
}

// Study splits clean images at random. It keeps most for the threshold alone, and attacks and damages up to 300 others. That
// takes about 30,000 passes of the model, which must be differentiable. With fewer than MinStudyImages it is an error.
func (p Preset) Study(ctx context.Context, m Models, clean iter.Seq2[image.Image, error], o CalibrateOptions) (*Study, error) {
	model, err := m.Shielded()
	if err != nil {
		return nil, err
	}
	if !p.NeedsFit() {
		return nil, fmt.Errorf("the preset %s has nothing to learn", p.Name)
	}
	c, err := p.Learned.unfitted(model)
	if err != nil {
		return nil, err
	}
	type measured struct {
		source
		row []float32
	}
	s := &Study{preset: p, model: model, held: map[string][]float32{}}
	var sources []source // those whose names come first
	if err := survey(ctx, c, clean, o, func(e *Evidence, name string) (m measured, err error) {
		if m.row, err = p.Learned.measure(e); err != nil {
			return m, err
		}
		scores := make([]float32, len(c.Detectors))
		if err := c.score(e, scores); err != nil {
			return m, err
		}
		m.row = append(m.row, scores...)
		m.source, err = sourceOf(e, name)
		return m, err
	}, func(name string, m measured) {
		s.held[name], sources = m.row, firstSources(sources, m.source)
	}); err != nil {
		return nil, err
	}
	if err := CheckStudyImages(len(s.held), o.FPR); err != nil {
		return nil, err
	}
	sources = sources[:min(len(sources), len(s.held)-MinStudyImages(o.FPR)+MinFitImages)]
	s.fitted = namesOf(sources)
	maps.DeleteFunc(s.held, func(name string, _ []float32) bool { return slices.Contains(s.fitted, name) })
	if s.examples, err = p.Learned.examples(ctx, c, sources, o); err != nil {
		return nil, err
	}
	return s, nil
}

// ErrTooFewToFit means that the clean images can't serve both a fit and a threshold. Preset.Quick needs fewer.
var ErrTooFewToFit = errors.New("too few images to fit on")

// CheckStudyImages returns an error if n images are fewer than MinStudyImages.
func CheckStudyImages(n int, fpr float64) error {
	if fpr = cmp.Or(fpr, DefaultFPR); n < MinStudyImages(fpr) {
		return fmt.Errorf("%w: a false-alarm rate of %.4g%% needs %d or more different clean images (%d to fit on, the rest for the threshold), and there are %d; without a fit it needs %d or more",
			ErrTooFewToFit, 100*fpr, MinStudyImages(fpr), MinFitImages, n, MinImages(fpr))
	}
	return nil
}

// firstSources adds a source to a list in order of name, which keeps no copy, and no more than a fit takes.
func firstSources(sources []source, s source) []source {
	at, found := slices.BinarySearchFunc(sources, s, func(a, b source) int { return strings.Compare(a.name, b.name) })
	if found {
		return sources
	}
	sources = slices.Insert(sources, at, s)
	return slices.Delete(sources, min(len(sources), maxFitImages), len(sources))
}

func namesOf(sources []source) []string {
	names := make([]string, len(sources))
	for i, s := range sources {
		names[i] = s.name
	}
	return names
}

// Calibration fits the score and sets its thresholds, with no pass of the model. It leaves out any classes of attack that are
// named, which shows what the guard makes of attacks that it has never seen.
func (s *Study) Calibration(ctx context.Context, without ...string) (_ *Calibration, err error) {
	examples := s.examples
	for _, class := range without {
		rest := slices.DeleteFunc(slices.Clone(examples), func(e example) bool { return e.attack && e.class == class })
		if len(rest) == len(examples) {
			return nil, fmt.Errorf("the study has no class of attack %q", class)
		}
		examples = rest
	}
	learned := *s.preset.Learned
	if learned.Fit, err = regress(ctx, examples, s.fitted); err != nil {
		return nil, err
	}
	c, err := learned.Config(s.model)
	if err != nil {
		return nil, err
	}
	t, rows, width := nn.NewTape(ctx), map[string][]float32{}, featureCount(s.model.Info())
	for name, row := range s.held {
		t.Reset(ctx)
		rows[name] = slices.Concat(c.Detectors[0].(*oddsOfAttack).judge(t, nn.FromSlice(row[:width], width)).Data, row[width:])
	}
	if err := t.Err(); err != nil {
		return nil, err
	}
	cal := calibrationOf(c, rows)
	cal.preset = &Preset{Name: s.preset.Name, Learned: &learned}
	return cal, nil
}

// FitOn returns the settings with a fit made on these images, or on 300 of them, for a caller who has set others aside for the threshold.
func (l Learned) FitOn(ctx context.Context, m nn.Model, clean iter.Seq2[image.Image, error], o CalibrateOptions) (Learned, error) {
	c, err := l.unfitted(m)
	if err != nil {
		return l, err
	}
	var sources []source
	if err := survey(ctx, c, clean, o, sourceOf, func(_ string, s source) { sources = firstSources(sources, s) }); err != nil {
		return l, err
	}
	if len(sources) == 0 {
		return l, fmt.Errorf("%w: there are none", ErrTooFewToFit)
	}
	examples, err := l.examples(ctx, c, sources, o)
	if err == nil {
		l.Fit, err = regress(ctx, examples, namesOf(sources))
	}
	return l, err
}
