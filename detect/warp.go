package detect

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/vitshield/vitshield/nn"
)

// Warp is a Restorer that moves an image off the patch grid: a random crop and turn, resampled to the same size.
// A perturbation is tuned to the grid; content isn't.
type Warp struct {
	// MinSide and MaxSide bound the share of each side that the crop keeps.
	MinSide float64 `json:"min_side"`
	MaxSide float64 `json:"max_side"`
	// Degrees is the largest turn, either way.
	Degrees float64 `json:"degrees"`
}

// DefaultWarp keeps 85 to 95% of each side and turns by up to 6°.
func DefaultWarp() Warp { return Warp{MinSide: 0.85, MaxSide: 0.95, Degrees: 6} }

func (w Warp) String() string {
	return fmt.Sprintf("warp(side %g to %g, %g degrees)", w.MinSide, w.MaxSide, w.Degrees)
}

func (w Warp) validate() error {
	if !(0 < w.MinSide && w.MinSide <= w.MaxSide && w.MaxSide <= 1 && 0 <= w.Degrees && w.Degrees <= 180) {
		return fmt.Errorf("%v: sides must be shares in (0, 1], the smaller first, and the turn 0 to 180 degrees", w)
	}
	return nil
}

// Restore implements Restorer.
func (w Warp) Restore(t *nn.Tape, x nn.Tensor) nn.Tensor { return warped(t, x, w.draw(t)) }

func warped(t *nn.Tape, x nn.Tensor, a nn.Affine) nn.Tensor { return t.Clamp(t.Warp(x, a), 0, 1) }

func (w Warp) draw(t *nn.Tape) nn.Affine {
	r := t.Rand()
	width, height := between(r, w.MinSide, w.MaxSide), between(r, w.MinSide, w.MaxSide)
	left, top := between(r, width-1, 1-width), between(r, height-1, 1-height)
	sin, cos := math.Sincos(between(r, -w.Degrees, w.Degrees) * math.Pi / 180)
	return nn.Affine{width * cos, -height * sin, left, width * sin, height * cos, top}
}

func between(r *rand.Rand, lo, hi float64) float64 { return lo + (hi-lo)*r.Float64() }
