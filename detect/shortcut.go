package detect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/internal/fit"
	"github.com/vitshield/vitshield/nn"
)

// Shortcut is the settings that spare a plainly clean image the model's second pass. An image is plainly clean if the
// witness gives the model's label, and a fit that reads only the texture and those two answers finds an attack unlikely.
// The scores stay one function of the image and the draws, so the rate of false alarms stays exact.
type Shortcut struct {
	// Share is that of the fit's own clean images whose odds count as low.
	Share float64 `json:"share"`
	// Fit is nil until Preset.Calibrate or FitOn has made it, and Below is the log of the highest odds that are low.
	Fit   *Fit    `json:"fit,omitempty"`
	Below float32 `json:"below,omitempty"`
}

func (s *Shortcut) validate() error {
	if s != nil && !(s.Share > 0 && s.Share <= 1) {
		return fmt.Errorf("the shortcut's share is %g; it must be in (0, 1]", s.Share)
	}
	return nil
}

// A shortcut is a fitted Shortcut, ready for use.
type shortcut struct {
	regression
	below float32
}

// ready returns nil if there are no settings, or no fit.
func (s *Shortcut) ready() (*shortcut, error) {
	if s == nil || s.Fit == nil {
		return nil, nil
	}
	r, err := newRegression(s.Fit, glanceFeatureCount)
	return &shortcut{r, s.Below}, err
}

func (s *shortcut) String() string {
	return fmt.Sprintf("shortcut below %g by %v", s.below, s.regression)
}

// clears reports whether a reading is plainly clean, and if so returns the log of its odds of attack.
// It needs no more of the reading than glance gives.
func (p panel) clears(t *nn.Tape, r reading) (odds nn.Tensor, cleared bool) {
	if p.shortcut == nil || t.Err() != nil {
		return odds, false
	}
	witness := p.witness.logits(t, r.testimony)
	if nn.Argmax(witness.Data) != nn.Argmax(r.own.Data) {
		return odds, false
	}
	odds = p.shortcut.logOdds(t, p.glanceFeatures(t, r))
	return odds, odds.Data[0] <= p.shortcut.below
}

// glance returns the part of a reading that needs no second pass, and whether that clears the image.
func (p panel) glance(e *Evidence) (r reading, cleared bool) {
	if p.shortcut == nil {
		return r, false
	}
	e.reserve(p.view) // the draws are then the same with a shortcut as without
	r.own = e.View(nil, 0).Logits
	r.testimony = p.witness.read(e)
	r.features = e.texture()
	_, cleared = p.clears(e.Tape, r)
	return r, cleared
}

// fitted returns the settings with a fit of the examples' glanceFeatures. The limit comes from the same examples, so that the
// images of the threshold stay unseen.
func (s *Shortcut) fitted(ctx context.Context, study *fit.Study, examples []fit.Example) (_ *Shortcut, err error) {
	fitted := Shortcut{Share: s.Share}
	if fitted.Fit, err = study.Regress(ctx, examples, nil); err != nil {
		return nil, err
	}
	ready, err := fitted.ready()
	if err != nil {
		return nil, err
	}
	var odds []float32
	t := nn.NewTape(ctx)
	for _, e := range examples {
		if e.Class == fit.CleanClass {
			t.Reset(ctx)
			odds = append(odds, ready.logOdds(t, nn.FromSlice(e.Values, len(e.Values))).Data[0])
		}
	}
	if len(odds) == 0 {
		return nil, errors.New("a shortcut needs clean images")
	}
	slices.Sort(odds)
	fitted.Below = odds[int(fitted.Share*float64(len(odds)-1))]
	return &fitted, t.Err()
}
