package nn

import "github.com/vitshield/vitshield/internal/kernel"

// A rowFunction is a vector kernel that maps each row of a matrix, with its gradient.
type rowFunction struct {
	forward     func(dst, src kernel.Matrix)
	backward    func(dst, saved, grad kernel.Matrix)
	savesOutput bool // backward reads the output, not the input
}

var softmaxRows = &rowFunction{
	forward:     func(dst, src kernel.Matrix) { kernel.Softmax(dst, src, 1) },
	backward:    func(dst, probs, grad kernel.Matrix) { kernel.SoftmaxBack(dst, probs, grad, 1) },
	savesOutput: true,
}

// Softmax normalises the last axis into probabilities.
func (t *Tape) Softmax(x Tensor) Tensor { return t.mapRows(x, softmaxRows) }

type rowOp struct {
	x, saved Tensor
	f        *rowFunction
}

type rowJob struct {
	dst, src, grad kernel.Matrix
	f              *rowFunction
}

func (t *Tape) mapRows(x Tensor, f *rowFunction) Tensor {
	y := t.alloc(x.shape)
	j := rowJob{dst: y.matrix(), src: x.matrix(), f: f}
	split(t, j.src.Rows, rowsPerSpan(j.src.Cols), j, func(j rowJob, _ *worker, lo, hi int) {
		j.f.forward(rowsOf(j.dst, lo, hi), rowsOf(j.src, lo, hi))
	})
	o := hold(t, rowOp{x, x, f})
	if f.savesOutput {
		o.saved = y
	}
	if x.Tracked() {
		pin(o.saved)
	}
	return t.record(y, o, x)
}

func (o *rowOp) backward(t *Tape, grad []float32) {
	t.rowGradient(t.gradientFor(o.x), o.saved, grad, o.f)
}

func (t *Tape) rowGradient(dst []float32, saved Tensor, grad []float32, f *rowFunction) {
	cols := saved.Dim(-1)
	j := rowJob{matrixOf(dst, cols), saved.matrix(), matrixOf(grad, cols), f}
	split(t, j.src.Rows, rowsPerSpan(cols), j, func(j rowJob, _ *worker, lo, hi int) {
		j.f.backward(rowsOf(j.dst, lo, hi), rowsOf(j.src, lo, hi), rowsOf(j.grad, lo, hi))
	})
}
