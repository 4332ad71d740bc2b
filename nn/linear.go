package nn

import "github.com/vitshield/vitshield/internal/kernel"

// Linear is a dense layer. Weight is [out, in], or [out, ...] flattened as a convolution's is; Bias may be nil.
type Linear struct {
	Weight, Bias *Param
	// Mask, if set, scales x·Wᵀ + b as Masked does, before any sum or activation, while each block is in the cache.
	Mask *Mask
	// Activation comes last, in the same sweep over the output.
	Activation Activation
}

// Then returns the layer with an activation.
func (l Linear) Then(a Activation) Linear {
	l.Activation = a
	return l
}

type linearOp struct {
	x, residual, weight, bias Tensor
	param                     *Param
	mask                      *Mask
	activation                *rowFunction
	saved                     Tensor // for the activation's gradient
}

// Linear returns x·Wᵀ + b for x of shape [..., in].
func (t *Tape) Linear(x Tensor, l Linear) Tensor { return t.LinearAdd(x, l, Tensor{}) }

// LinearGELU is Linear for l.Then(GELU).
func (t *Tape) LinearGELU(x Tensor, l Linear) Tensor { return t.Linear(x, l.Then(GELU)) }

// LinearAdd is Linear with a residual added before the activation, in one sweep over the output.
func (t *Tape) LinearAdd(x Tensor, l Linear, residual Tensor) Tensor {
	mustFit(x.Dim(-1) == l.Weight.cols(), "Linear", x.shape, l.Weight.shape)
	o := hold(t, linearOp{x: x, residual: residual, weight: t.param(l.Weight), bias: t.param(l.Bias), param: l.Weight})
	y := t.record(t.alloc(x.shape.with(-1, l.Weight.rows())), o, x, residual, o.weight, o.bias)
	m := l.product(t, y, residual)
	o.mask, o.activation = m.mask, m.activation
	if o.activation != nil && y.Tracked() {
		o.saved = y
		if !o.activation.savesOutput {
			o.saved = t.alloc(y.shape)
			m.C = o.saved.matrix()
		}
		pin(o.saved)
	}
	if o.weight.Tracked() {
		pin(x)
	}
	t.multiply(m, x.matrix())
	return y
}

// product describes the layer's work, less its input.
func (l Linear) product(t *Tape, y, residual Tensor) matmul {
	m := matmul{
		Product:    kernel.Product{W: t.forwardWeights(l.Weight), Bias: t.param(l.Bias).Data, C: y.matrix()},
		activation: activations[l.Activation].rows, activated: y.matrix(),
	}
	if residual.Data != nil {
		mustFit(residual.shape == y.shape, "LinearAdd", y.shape, residual.shape)
		m.Add = residual.matrix()
	}
	if l.Mask != nil && l.Mask.fits(t, y.shape) {
		m.mask, m.tokens = l.Mask, y.Dim(1)
		m.Add, m.afterMask = kernel.Matrix{}, m.Add
	}
	return m
}

func (o *linearOp) backward(t *Tape, grad []float32) {
	if o.activation != nil {
		inner := t.alloc(o.saved.shape).Data
		t.rowGradient(inner, o.saved, grad, o.activation)
		grad = inner
	}
	t.passGradient(o.residual, grad)
	if o.mask != nil {
		masked := t.Empty(len(grad)).Data
		t.copyMasked(masked, grad, o.mask, o.x.Dim(1))
		grad = masked
	}
	g, in := matrixOf(grad, o.param.rows()), o.param.cols()
	if dx := t.gradientFor(o.x); dx != nil {
		t.multiply(matmul{Product: kernel.Product{W: t.backwardWeights(o.param), C: matrixOf(dx, in)}}, g)
	}
	if dw := t.gradientFor(o.weight); dw != nil {
		t.multiplyTransposed(matrixOf(dw, in), g, o.x.matrix(), floatPrecision(o.param.packed.Precision()))
	}
	if db := t.gradientFor(o.bias); db != nil {
		t.sumAxis(db, grad, g.Rows, g.Cols, 1)
	}
}
