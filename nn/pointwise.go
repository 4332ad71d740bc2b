package nn

import "math"

// A scalarFunction maps one value, given a constant. Its slope is a function of the output y.
type scalarFunction struct {
	value func(x, a float32) float32
	slope func(y, a float32) float32
}

var (
	shift = &scalarFunction{
		func(x, a float32) float32 { return x + a },
		func(_, _ float32) float32 { return 1 },
	}
	logarithm = &scalarFunction{
		func(x, _ float32) float32 { return float32(math.Log(float64(x))) },
		func(y, _ float32) float32 { return float32(math.Exp(-float64(y))) },
	}
	squareRoot = &scalarFunction{
		func(x, _ float32) float32 { return float32(math.Sqrt(float64(x))) },
		func(y, _ float32) float32 {
			if y == 0 {
				return 0 // a distance of zero is a minimum, not a fault
			}
			return 0.5 / y
		},
	}
	reciprocal = &scalarFunction{
		func(x, _ float32) float32 { return 1 / x },
		func(y, _ float32) float32 { return -y * y },
	}
)

// Shift returns x plus a number.
func (t *Tape) Shift(x Tensor, by float32) Tensor { return t.pointwise(x, shift, by) }

// Log returns the natural logarithm.
func (t *Tape) Log(x Tensor) Tensor { return t.pointwise(x, logarithm, 0) }

// Sqrt returns the square root, with a gradient of zero at zero.
func (t *Tape) Sqrt(x Tensor) Tensor { return t.pointwise(x, squareRoot, 0) }

// Reciprocal returns one over x.
func (t *Tape) Reciprocal(x Tensor) Tensor { return t.pointwise(x, reciprocal, 0) }

// Div returns a divided by b, with b repeated as in Add.
func (t *Tape) Div(a, b Tensor) Tensor { return t.Mul(a, t.Reciprocal(b)) }

type pointwiseOp struct {
	x, y     Tensor
	f        *scalarFunction
	a        float32
	grad, dx []float32
}

func (t *Tape) pointwise(x Tensor, f *scalarFunction, a float32) Tensor {
	o := hold(t, pointwiseOp{x: x, y: t.alloc(x.shape), f: f, a: a})
	split(t, len(x.Data), spanSize, o, func(o *pointwiseOp, _ *worker, lo, hi int) {
		for i := lo; i < hi; i++ {
			o.y.Data[i] = o.f.value(o.x.Data[i], o.a)
		}
	})
	if x.Tracked() {
		pin(o.y)
	}
	return t.record(o.y, o, x)
}

func (o *pointwiseOp) backward(t *Tape, grad []float32) {
	o.grad, o.dx = grad, t.gradientFor(o.x)
	split(t, len(grad), spanSize, o, func(o *pointwiseOp, _ *worker, lo, hi int) {
		for i := lo; i < hi; i++ {
			o.dx[i] = o.grad[i] * o.f.slope(o.y.Data[i], o.a)
		}
	})
}
