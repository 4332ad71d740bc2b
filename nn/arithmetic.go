package nn

import (
	"slices"

	"github.com/vitshield/vitshield/internal/kernel"
)

// combine sets dst = f(a, b) in parallel, repeating b if it is shorter.
func (t *Tape) combine(dst, a, b []float32, f func(dst, a, b []float32)) {
	type job struct {
		dst, a, b []float32
		f         func(dst, a, b []float32)
	}
	split(t, len(dst), spanSize, job{dst, a, b, f}, func(j job, _ *worker, lo, hi int) {
		for lo < hi {
			b := j.b[lo%len(j.b):]
			n := min(hi-lo, len(b))
			j.f(j.dst[lo:lo+n], j.a[lo:lo+n], b[:n])
			lo += n
		}
	})
}

// mustRepeat checks that b's shape, less leading ones, ends a's: the only broadcasting there is.
func mustRepeat(op string, a, b shape) {
	tail := b.dims[:b.rank]
	for len(tail) > 0 && tail[0] == 1 {
		tail = tail[1:]
	}
	mustFit(len(tail) <= a.rank && slices.Equal(tail, a.dims[a.rank-len(tail):a.rank]), op, a, b)
}

type addOp struct{ a, b Tensor }

// Add returns a + b. b has a's shape, or that of a's last axes, and is then repeated.
func (t *Tape) Add(a, b Tensor) Tensor {
	mustRepeat("Add", a.shape, b.shape)
	y := t.alloc(a.shape)
	t.combine(y.Data, a.Data, b.Data, kernel.Add)
	return t.record(y, hold(t, addOp{a, b}), a, b)
}

func (o *addOp) backward(t *Tape, grad []float32) {
	t.passGradient(o.a, grad)
	if db := t.gradientFor(o.b); db != nil {
		t.sumAxis(db, grad, len(grad)/len(db), len(db), 1)
	}
}

// Sub returns a − b, with b repeated as in Add.
func (t *Tape) Sub(a, b Tensor) Tensor { return t.Add(a, t.Scale(b, -1)) }

type mulOp struct{ a, b Tensor }

// Mul returns a times b, value by value, with b repeated as in Add.
func (t *Tape) Mul(a, b Tensor) Tensor {
	mustRepeat("Mul", a.shape, b.shape)
	y := t.alloc(a.shape)
	t.combine(y.Data, a.Data, b.Data, kernel.Mul)
	if a.Tracked() {
		pin(b)
	}
	if b.Tracked() {
		pin(a)
	}
	return t.record(y, hold(t, mulOp{a, b}), a, b)
}

func (o *mulOp) backward(t *Tape, grad []float32) {
	if da := t.gradientFor(o.a); da != nil {
		t.combine(da, grad, o.b.Data, kernel.Mul)
	}
	if db := t.gradientFor(o.b); db != nil {
		each := t.alloc(o.a.shape).Data
		t.combine(each, grad, o.a.Data, kernel.Mul)
		t.sumAxis(db, each, len(each)/len(db), len(db), 1)
	}
}

type scaleOp struct {
	x      Tensor
	factor float32
}

// Scale returns x times a number.
func (t *Tape) Scale(x Tensor, factor float32) Tensor {
	y := t.alloc(x.shape)
	kernel.Scale(y.Data, x.Data, factor)
	return t.record(y, hold(t, scaleOp{x, factor}), x)
}

// ScaleGrad returns x unchanged, but multiplies the gradient that passes back through it.
func (t *Tape) ScaleGrad(x Tensor, factor float32) Tensor {
	return t.record(x, hold(t, scaleOp{x, factor}), x)
}

func (o *scaleOp) backward(t *Tape, grad []float32) { kernel.Scale(t.gradientFor(o.x), grad, o.factor) }
