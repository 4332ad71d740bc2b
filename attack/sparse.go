package attack

import (
	"math"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// Sparse gives a few scattered pixels any colour at all. During the first half of its steps it keeps adding those with
// the largest gradient. On a large file, a pixel is a block of the size of one of the model's.
type Sparse struct {
	Pixels int `key:"pixels" help:"how many pixels sparse may change" min:"1"`
	Climb
}

// NewSparse returns 20 steps.
func NewSparse(count int) Sparse { return Sparse{Pixels: count, Climb: Climb{Steps: 20}} }

// Identity names the attack and all its settings.
func (s Sparse) Identity() string { return setting.Identity("sparse", s) }

// Perturb implements [Attack].
func (s Sparse) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if err := positive("the number of pixels", s.Pixels); err != nil {
		return err
	}
	return s.perturb(t, dst, m, x, y, func(j job) shape {
		values := j.grid(int(math.Round(float64(min(x.Dim(1), x.Dim(2)))/j.pixel())), 3)
		chosen := make([]bool, len(values.Data)/3)
		return shape{
			values:   values,
			render:   func(values nn.Tensor) nn.Tensor { return j.towardsEnds(j.enlarge(values, pixels.Nearest)) },
			restrict: func(grad []float32, step int) { s.choose(chosen, grad, step) },
		}
	})
}

// towardsEnds returns the clean canvas plus a change, clipped. A clipped value keeps its gradient, so it can come back.
func (j job) towardsEnds(change nn.Tensor) nn.Tensor {
	sum := j.t.Add(change, j.clean)
	return straightThrough(j.t, j.t.Clamp(sum.Detach(), 0, 1), sum)
}

// choose adds a step's share of the pixels to the chosen ones, and zeroes the gradient of all others.
func (s Sparse) choose(chosen []bool, grad []float32, step int) {
	if rounds := (s.Steps + 1) / 2; step < rounds {
		gains := make([]float32, len(chosen))
		for i := range gains {
			gains[i] = abs(grad[3*i]) + abs(grad[3*i+1]) + abs(grad[3*i+2])
			if chosen[i] {
				gains[i] = float32(math.Inf(1))
			}
		}
		for _, i := range ranked(gains, (min(s.Pixels, len(chosen))*(step+1)+rounds-1)/rounds) {
			chosen[i] = true
		}
	}
	for i := range grad {
		if !chosen[i/3] {
			grad[i] = 0
		}
	}
}
