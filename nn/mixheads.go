package nn

import "github.com/vitshield/vitshield/internal/kernel"

type mixHeadsOp struct {
	x, weight, bias Tensor
	heads, size     int       // size is that of one head's map
	in, out         []float32 // of the sweep in progress
	reverse         bool
}

// MixHeads makes each head's map a weighted sum of all heads' maps, plus a constant (talking heads). x is [B, heads, queries, tokens],
// weight is [heads, heads] with a row for each output, and bias is [heads].
func (t *Tape) MixHeads(x, weight, bias Tensor) Tensor {
	heads := x.Dim(1)
	mustFit(x.shape.rank == 4 && weight.shape == shapeOf(heads, heads) && bias.shape == shapeOf(heads), "MixHeads", x.shape, weight.shape)
	y := t.alloc(x.shape)
	o := hold(t, mixHeadsOp{x: x, weight: weight, bias: bias, heads: heads, size: x.Dim(2) * x.Dim(3), in: x.Data, out: y.Data})
	split(t, x.Dim(0)*heads, 1, o, (*mixHeadsOp).sweep)
	if x.Tracked() {
		pin(weight)
	}
	if weight.Tracked() {
		pin(x)
	}
	return t.record(y, o, x, weight, bias)
}

// sweep fills one map, numbered across the batch.
func (o *mixHeadsOp) sweep(_ *worker, index, _ int) {
	head, in, out := index%o.heads, matrixOf(o.in, o.size), matrixOf(o.out, o.size).Row(index)
	weights, step, start := o.weight.Data[head:], o.heads, float32(0)
	if !o.reverse {
		weights, step, start = o.weight.Data[head*o.heads:], 1, o.bias.Data[head]
	}
	for i := range out {
		out[i] = start
	}
	for other := range o.heads {
		kernel.Axpy(out, in.Row(index-head+other), weights[other*step])
	}
}

func (o *mixHeadsOp) backward(t *Tape, grad []float32) {
	g, x := matrixOf(grad, o.size), o.x.Reshape(len(grad)/o.size, o.size)
	if dx := t.gradientFor(o.x); dx != nil {
		o.in, o.out, o.reverse = grad, dx, true
		split(t, g.Rows, 1, o, (*mixHeadsOp).sweep)
	}
	dweight, dbias := t.gradientSum(o.weight), t.gradientSum(o.bias)
	for index := range g.Rows {
		head := index % o.heads
		if dbias != nil {
			dbias[head] += total(g.Row(index))
		}
		for other := 0; dweight != nil && other < o.heads; other++ {
			dweight[head*o.heads+other] += kernel.Dot(g.Row(index), x.Item(index-head+other))
		}
	}
}
