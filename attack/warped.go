package attack

import (
	"math"
	"math/rand/v2"

	"github.com/vitshield/vitshield/nn"
)

// NewWarped returns 30 steps with momentum on [Warped] copies, so that the result goes on fooling the model after it
// has been turned, zoomed or cropped (expectation over transformation: Athalye et al., 2018).
func NewWarped(eps float32) PGD {
	return PGD{Eps: eps, Step: eps / 4, Steps: 30, Momentum: 0.9, Objective: Warped{}}
}

// Warped is the cross-entropy of a copy that is zoomed by up to a quarter, moved, and turned by up to ten degrees. One
// step in four sees the image itself.
type Warped struct{}

// Identity implements [Objective].
func (Warped) Identity() string { return "warped" }

// Loss implements [Objective].
func (Warped) Loss(t *nn.Tape, m nn.Model, x nn.Tensor, y []int) nn.Tensor {
	if t.Rand().IntN(4) > 0 {
		x = t.Warp(x, randomView(t.Rand(), 0.8, 10))
	}
	return plainLoss(t, m, x, y)
}

// randomView shows a share of an image's side, from least to all, turned by up to some degrees.
func randomView(random *rand.Rand, least, degrees float64) nn.Affine {
	either := func(most float64) float64 { return most * (2*random.Float64() - 1) }
	side := least + (1-least)*random.Float64()
	sin, cos := math.Sincos(either(degrees * math.Pi / 180))
	return nn.Affine{side * cos, -side * sin, either(1 - side), side * sin, side * cos, either(1 - side)}
}
