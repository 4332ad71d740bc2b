package nn

import "github.com/vitshield/vitshield/internal/kernel"

// Linear is a dense layer. Weight is [out, in], or [out, ...] flattened as a convolution's is; Bias may be nil.
type Linear struct {
	Weight, Bias *Param
	// Mask, if set, scales x·Wᵀ + b as Masked does, before any GELU or sum, while each block is in the cache.
	Mask *Mask
}

type linearOp struct {
	x, residual, weight, bias Tensor
	beforeGELU                Tensor // set if the op ends in GELU
	param                     *Param
	mask                      *Mask
}

// Linear returns x·Wᵀ + b for x of shape [..., in].
func (t *Tape) Linear(x Tensor, l Linear) Tensor { return t.linear(x, l, Tensor{}, false) }

// LinearGELU returns GELU(Linear(x)) in one sweep over the output.
func (t *Tape) LinearGELU(x Tensor, l Linear) Tensor { return t.linear(x, l, Tensor{}, true) }

// LinearAdd returns Linear(x) + residual in one sweep over the output.
func (t *Tape) LinearAdd(x Tensor, l Linear, residual Tensor) Tensor {
	return t.linear(x, l, residual, false)
}

func (t *Tape) linear(x Tensor, l Linear, residual Tensor, gelu bool) Tensor {
	out, in := l.Weight.rows(), l.Weight.cols()
	mustFit(x.Dim(-1) == in, "Linear", x.shape, l.Weight.shape)
	o := hold(t, linearOp{x: x, residual: residual, weight: t.param(l.Weight), bias: t.param(l.Bias), param: l.Weight})
	y := t.record(t.alloc(x.shape.with(-1, out)), o, x, residual, o.weight, o.bias)
	m := matmul{Product: kernel.Product{W: &l.Weight.packed, Bias: o.bias.Data, C: y.matrix()}}
	if residual.Data != nil {
		mustFit(residual.shape == y.shape, "LinearAdd", y.shape, residual.shape)
		m.Add = residual.matrix()
	}
	if l.Mask != nil && l.Mask.fits(t, y.shape) {
		o.mask, m.mask, m.tokens = l.Mask, l.Mask, y.Dim(1)
		m.Add, m.afterMask = kernel.Matrix{}, m.Add
	}
	if gelu {
		m.gelu = m.C
		if y.Tracked() {
			o.beforeGELU = t.Keep(t.alloc(y.shape))
			m.C = o.beforeGELU.matrix()
		}
	}
	if o.weight.Tracked() {
		pin(x)
	}
	t.multiply(m, x.matrix())
	return y
}

func (o *linearOp) backward(t *Tape, grad []float32) {
	t.passGradient(o.residual, grad)
	if o.beforeGELU.Data != nil {
		inner := t.alloc(o.beforeGELU.shape).Data
		t.rowGradient(inner, o.beforeGELU, grad, geluRows)
		grad = inner
	}
	if o.mask != nil {
		masked := t.Empty(len(grad)).Data
		t.copyMasked(masked, grad, o.mask, o.x.Dim(1))
		grad = masked
	}
	g, in := matrixOf(grad, o.param.rows()), o.param.cols()
	if dx := t.gradientFor(o.x); dx != nil {
		t.multiply(matmul{Product: kernel.Product{W: o.param.transposed(), C: matrixOf(dx, in)}}, g)
	}
	if dw := t.gradientFor(o.weight); dw != nil {
		t.multiplyTransposed(matrixOf(dw, in), g, o.x.matrix(), floatPrecision(o.param.packed.Precision()))
	}
	if db := t.gradientFor(o.bias); db != nil {
		t.sumAxis(db, grad, g.Rows, g.Cols, 1)
	}
}
