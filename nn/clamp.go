package nn

import "github.com/vitshield/vitshield/internal/kernel"

// A clampOp meets whole images, which is too many values for a scalarFunction's calls.
type clampOp struct {
	x, y        Tensor
	least, most float32
	grad, dx    []float32
}

// Clamp limits x to [lo, hi].
func (t *Tape) Clamp(x Tensor, lo, hi float32) Tensor {
	o := hold(t, clampOp{x: x, y: t.alloc(x.shape), least: lo, most: hi})
	split(t, len(x.Data), spanSize, o, func(o *clampOp, _ *worker, lo, hi int) {
		kernel.Clamp(o.y.Data[lo:hi], o.x.Data[lo:hi], o.least, o.most)
	})
	if x.Tracked() {
		pin(o.y)
	}
	return t.record(o.y, o, x)
}

func (o *clampOp) backward(t *Tape, grad []float32) {
	o.grad, o.dx = grad, t.gradientFor(o.x)
	split(t, len(grad), spanSize, o, func(o *clampOp, _ *worker, lo, hi int) {
		dx := o.dx[lo:hi]
		copy(dx, o.grad[lo:hi])
		for i, y := range o.y.Data[lo:hi] {
			if y <= o.least || y >= o.most {
				dx[i] *= 0 // a gradient that isn't finite must still show
			}
		}
	})
}
