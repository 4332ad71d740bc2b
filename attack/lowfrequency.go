package attack

import (
	"errors"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// LowFrequency adds a smooth change, which has no fine texture to find or to filter out: a coarse grid of values,
// enlarged bicubically.
type LowFrequency struct {
	Eps   float32 `key:"eps"`
	Cells int     `key:"cells" help:"the cells of a coarse grid along the image's short side" min:"1"`
	Climb
}

// NewLowFrequency returns 20 steps on a grid of 37 cells, each about six pixels of a 224-pixel model.
func NewLowFrequency(eps float32) LowFrequency {
	return LowFrequency{Eps: eps, Cells: 37, Climb: Climb{Steps: 20}}
}

// Goal returns the budget.
func (l LowFrequency) Goal() Goal { return Goal{Eps: l.Eps} }

// Identity names the attack and all its settings.
func (l LowFrequency) Identity() string { return setting.Identity("low-frequency", l) }

// Perturb implements [Attack].
func (l LowFrequency) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if err := errors.Join(LInf.check(l.Eps), positive("the number of cells", l.Cells)); err != nil {
		return err
	}
	return l.perturb(t, dst, m, x, y, func(j job) shape {
		render := func(values nn.Tensor) nn.Tensor {
			return j.within(l.Eps, t.Clamp(j.enlarge(values, pixels.Bicubic), -1, 1))
		}
		return shape{values: j.grid(l.Cells, 3), render: render}
	})
}
