package nn

import "github.com/vitshield/vitshield/internal/kernel"

// Norm is a LayerNorm's gain and bias, each [width].
type Norm struct {
	Gain, Bias *Param
	Epsilon    float32
}

type layerNormOp struct {
	x, gain, bias Tensor
	epsilon       float32
	out, grad     kernel.Matrix // of the sweep in progress
}

// LayerNorm standardises the last axis, then applies the gain and bias.
func (t *Tape) LayerNorm(x Tensor, n Norm) Tensor {
	mustFit(x.Dim(-1) == n.Gain.shape.size(), "LayerNorm", x.shape, n.Gain.shape)
	y := t.alloc(x.shape)
	o := hold(t, layerNormOp{x: x, gain: t.param(n.Gain), bias: t.param(n.Bias), epsilon: n.Epsilon, out: y.matrix()})
	o.normalize(t)
	if y = t.record(y, o, x, o.gain, o.bias); y.Tracked() {
		pin(x)
	}
	return y
}

func (o *layerNormOp) normalize(t *Tape) {
	split(t, o.out.Rows, rowsPerSpan(o.out.Cols), o, func(o *layerNormOp, _ *worker, lo, hi int) {
		kernel.LayerNorm(rowsOf(o.out, lo, hi), rowsOf(o.x.matrix(), lo, hi), o.gain.Data, o.bias.Data, o.epsilon)
	})
}

func (o *layerNormOp) backward(t *Tape, grad []float32) {
	width := o.x.Dim(-1)
	rows := len(grad) / width
	if dx := t.gradientFor(o.x); dx != nil {
		o.out, o.grad = matrixOf(dx, width), matrixOf(grad, width)
		split(t, rows, rowsPerSpan(width), o, func(o *layerNormOp, _ *worker, lo, hi int) {
			kernel.LayerNormBack(rowsOf(o.out, lo, hi), rowsOf(o.x.matrix(), lo, hi), rowsOf(o.grad, lo, hi), o.gain.Data, o.epsilon)
		})
	}
	if db := t.gradientFor(o.bias); db != nil {
		t.sumAxis(db, grad, rows, width, 1)
	}
	if dg := t.gradientFor(o.gain); dg != nil {
		zeros, standard := t.Zeros(width), t.alloc(o.x.shape)
		hold(t, layerNormOp{x: o.x, gain: t.Shift(zeros, 1), bias: zeros, epsilon: o.epsilon, out: standard.matrix()}).normalize(t)
		t.combine(standard.Data, standard.Data, grad, kernel.Mul)
		t.sumAxis(dg, standard.Data, rows, width, 1)
	}
}
