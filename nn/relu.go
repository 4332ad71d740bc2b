package nn

import (
	"math"

	"github.com/vitshield/vitshield/internal/kernel"
)

// ReLU returns max(x, 0).
func (t *Tape) ReLU(x Tensor) Tensor { return t.mapRows(x, reluRows) }

// Both loops are written without branches, which would be mispredicted half of the time.
var reluRows = &rowFunction{
	forward: func(dst, src kernel.Matrix) {
		y := flat(dst)
		for i, x := range flat(src)[:len(y)] {
			bits := math.Float32bits(x)
			if x < 0 {
				bits = 0
			}
			y[i] = math.Float32frombits(bits)
		}
	},
	backward: func(dst, output, grad kernel.Matrix) {
		dx, g := flat(dst), flat(grad)
		for i, y := range flat(output)[:len(dx)] {
			bits := math.Float32bits(g[i])
			if y <= 0 {
				bits = 0
			}
			dx[i] = math.Float32frombits(bits)
		}
	},
	savesOutput: true,
}
