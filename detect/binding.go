package detect

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// ErrMismatch means that a calibration was made for other weights or settings, so its rate of false alarms wouldn't hold.
var ErrMismatch = errors.New("the calibration doesn't fit")

// A binding is all that clean scores depend on. F32 and BF16 share one, as a calibration made on one CPU must serve on another.
type binding struct {
	Model      string            `json:"model"`
	Int8       bool              `json:"int8"`
	Hooks      string            `json:"hooks,omitempty"`
	Preprocess pixels.Preprocess `json:"preprocess"`
	Rule       string            `json:"rule"`
	Detectors  []detectorBinding `json:"detectors"`
}

type detectorBinding struct {
	Name     string `json:"name"`
	Settings string `json:"settings"`
}

func (d detectorBinding) String() string { return d.Name + " (" + d.Settings + ")" }

func bind(c Config) binding {
	b := binding{Rule: c.Rule.String()}.of(c.Model)
	for _, d := range c.Detectors {
		bound := detectorBinding{Name: d.Name()}
		if s, ok := d.(fmt.Stringer); ok {
			bound.Settings = s.String()
		}
		b.Detectors = append(b.Detectors, bound)
	}
	return b
}

// of returns the binding of the same detectors to a model.
func (b binding) of(m nn.Model) binding {
	info := m.Info()
	return binding{info.ID, info.Precision == nn.Int8, info.Hooks, info.Preprocess.Geometry(), b.Rule, b.Detectors}
}

// check names each way in which the guard differs from what was calibrated.
func (b binding) check(guard binding) error {
	var differences []string
	note := func(same bool, what string, calibrated, now any) {
		if !same {
			differences = append(differences, fmt.Sprintf("it was made for %s %+v, not %+v", what, calibrated, now))
		}
	}
	precision := map[bool]string{true: "int8", false: "f32 or bf16"}
	note(b.Model == guard.Model, "the weights", b.Model, guard.Model)
	note(b.Int8 == guard.Int8, "precision", precision[b.Int8], precision[guard.Int8])
	note(b.Hooks == guard.Hooks, "the hooks", "["+b.Hooks+"]", "["+guard.Hooks+"]")
	note(b.Preprocess == guard.Preprocess, "the preprocessing", describeInput(b.Preprocess), describeInput(guard.Preprocess))
	note(b.Rule == guard.Rule, "the rule", b.Rule, guard.Rule)
	note(slices.Equal(b.Detectors, guard.Detectors), "the detectors", b.Detectors, guard.Detectors)
	if differences != nil {
		return fmt.Errorf("%w: %s. Use the model and settings that it was made with, or calibrate again",
			ErrMismatch, strings.Join(differences, "; "))
	}
	return nil
}

// describeInput says in words how an image reaches the model.
func describeInput(p pixels.Preprocess) string {
	size := fmt.Sprintf("%d×%d", p.Width, p.Height)
	steps := "resize to " + size
	switch {
	case p.ShortSide != 0:
		steps = fmt.Sprintf("resize of the short side to %d, then a crop to %s", p.ShortSide, size)
	case p.ResizeWidth != 0:
		steps = fmt.Sprintf("resize to %d×%d, then a crop to %s", p.ResizeWidth, p.ResizeHeight, size)
	}
	if p.RoundCrop {
		steps += " as timm rounds it"
	}
	return fmt.Sprintf(`"a %v %s"`, p.Filter, steps)
}
