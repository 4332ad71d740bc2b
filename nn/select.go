package nn

import "github.com/vitshield/vitshield/internal/kernel"

type sliceOp struct {
	x        Tensor
	axis, lo int
}

// Slice returns indices lo to hi of an axis.
func (t *Tape) Slice(x Tensor, axis, lo, hi int) Tensor {
	outer, n, inner := x.shape.around(axis)
	mustFit(0 <= lo && lo < hi && hi <= n, "Slice", x.shape, shapeOf(lo, hi))
	if hi-lo == n {
		return x
	}
	y, run := t.alloc(x.shape.with(axis, hi-lo)), (hi-lo)*inner
	for i := range outer {
		copy(y.Data[i*run:][:run], x.Data[(i*n+lo)*inner:])
	}
	return t.record(y, hold(t, sliceOp{x, axis, lo}), x)
}

// Index returns index i of an axis, which the result lacks.
func (t *Tape) Index(x Tensor, axis, i int) Tensor {
	y := t.Slice(x, axis, i, i+1)
	y.shape = y.shape.without(axis)
	return y
}

func (o *sliceOp) backward(t *Tape, grad []float32) {
	outer, n, inner := o.x.shape.around(o.axis)
	dx, run := t.gradientSum(o.x), len(grad)/outer
	for i := range outer {
		kernel.Axpy(dx[(i*n+o.lo)*inner:][:run], grad[i*run:][:run], 1)
	}
}

type concatOp struct {
	parts []Tensor
	axis  int
}

// Concat joins tensors along an axis; their other dimensions must agree.
func (t *Tape) Concat(axis int, parts ...Tensor) Tensor {
	if len(parts) == 1 {
		return parts[0]
	}
	n := 0
	for _, p := range parts {
		mustFit(p.shape.without(axis) == parts[0].shape.without(axis), "Concat", parts[0].shape, p.shape)
		n += p.Dim(axis)
	}
	o, y := borrow[concatOp](t), t.alloc(parts[0].shape.with(axis, n))
	o.parts, o.axis = append(o.parts[:0], parts...), axis
	outer, _, _ := y.shape.around(axis)
	dst := y.Data
	for i := range outer {
		for _, p := range parts {
			run := len(p.Data) / outer
			dst = dst[copy(dst, p.Data[i*run:][:run]):]
		}
	}
	return t.record(y, o, parts...)
}

func (o *concatOp) backward(t *Tape, grad []float32) {
	outer, _, _ := o.parts[0].shape.around(o.axis)
	for i := range outer {
		for _, p := range o.parts {
			run := len(p.Data) / outer
			if dp := t.gradientSum(p); dp != nil {
				kernel.Axpy(dp[i*run:][:run], grad[:run], 1)
			}
			grad = grad[run:]
		}
	}
}

type gatherOp struct {
	x       Tensor
	indices []int
}

// Gather picks rows. It sees x as a list of rows of its last axis, and returns [len(indices), width]. Rows may repeat.
func (t *Tape) Gather(x Tensor, indices []int) Tensor {
	y, rows := t.Empty(len(indices), x.Dim(-1)), x.matrix()
	for i, row := range indices {
		copy(y.Data[i*rows.Cols:], rows.Row(row))
	}
	if !x.Tracked() {
		return y
	}
	return t.track(y, hold(t, gatherOp{x, t.copyInts(indices)}))
}

// Repeat stacks n copies of x along its first axis.
func (t *Tape) Repeat(x Tensor, n int) Tensor {
	if n == 1 {
		return x
	}
	first := t.Ints(n)
	clear(first)
	y := t.Gather(x.Reshape(1, len(x.Data)), first)
	y.shape = x.shape.with(0, n*x.Dim(0))
	return y
}

func (o *gatherOp) backward(t *Tape, grad []float32) {
	width := o.x.Dim(-1)
	dx := matrixOf(t.gradientSum(o.x), width)
	for i, row := range o.indices {
		kernel.Axpy(dx.Row(row), grad[i*width:][:width], 1)
	}
}
