package attack

import (
	"image"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// Frame draws a thin border of any colours around what the model sees, and leaves the picture within it as it is
// (after Zajac et al., 2019).
type Frame struct {
	Width int `key:"border" help:"the width of frame's border, in pixels of the model's input" min:"1"`
	Climb
}

// NewFrame returns 20 steps.
func NewFrame(width int) Frame { return Frame{Width: width, Climb: Climb{Steps: 20}} }

// Identity names the attack and all its settings.
func (f Frame) Identity() string { return setting.Identity("frame", f) }

// Perturb implements [Attack].
func (f Frame) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if err := positive("the border", f.Width); err != nil {
		return err
	}
	return f.perturb(t, dst, m, x, y, func(j job) shape {
		outer, err := j.view(j.clean)
		t.Fail(err)
		inner := outer.Inset(int(float64(min(f.Width, outer.Dx()))*j.pixel() + 0.5))
		restrict := func(grad []float32, _ int) {
			for i := range grad {
				if p := image.Pt(i/3%x.Dim(2), i/3/x.Dim(2)); p.In(inner) || !p.In(outer) {
					grad[i] = 0
				}
			}
		}
		return shape{values: t.Zeros(j.clean.Shape()...), render: j.towardsEnds, restrict: restrict}
	})
}
