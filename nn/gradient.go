package nn

import (
	"errors"
	"slices"

	"github.com/vitshield/vitshield/internal/kernel"
)

// ErrNotDifferentiable means that no gradient connects a loss to its inputs. A silent zero would look like robustness.
var ErrNotDifferentiable = errors.New("nn: the model gives no gradient")

// An op passes the gradient of its output on to its inputs, through gradientFor or gradientSum.
type op interface {
	backward(t *Tape, grad []float32)
}

// A node stands for a tracked tensor.
type node struct {
	op           op // nil for a leaf
	index, size  int
	gradient     *buffer
	keepGradient bool
}

type freshGradient struct {
	node   *node
	buffer *buffer
}

func (t *Tape) track(y Tensor, o op) Tensor {
	y.node = hold(t, node{op: o, index: len(t.nodes), size: len(y.Data)})
	t.nodes = append(t.nodes, y.node)
	return y
}

// record makes y the output of o if any input is tracked. The op must then pin the values that its backward reads.
func (t *Tape) record(y Tensor, o op, inputs ...Tensor) Tensor {
	if slices.ContainsFunc(inputs, Tensor.Tracked) {
		return t.track(y, o)
	}
	return y
}

// Watch returns x as a new starting point for gradients.
func (t *Tape) Watch(x Tensor) Tensor { return t.Keep(t.track(x, nil)) }

// Backward finds the gradient of the sum of loss for every watched, kept and traced tensor, and for trained parameters.
// It can be called again with another loss of the same computation, which replaces the gradients.
func (t *Tape) Backward(loss Tensor) error {
	if !loss.Tracked() {
		t.Fail(ErrNotDifferentiable)
		return t.err
	}
	for _, n := range t.nodes {
		t.dropGradient(n)
	}
	ones := t.gradientSum(loss)
	for i := range ones {
		ones[i] = 1
	}
	for _, n := range slices.Backward(t.nodes[:loss.node.index+1]) {
		if n.gradient == nil || n.op == nil || t.err != nil {
			continue
		}
		mark := t.Mark()
		n.op.backward(t, n.gradient.data[:n.size])
		t.mergeFreshGradients()
		t.Rewind(mark)
		if !n.keepGradient {
			t.dropGradient(n)
		}
	}
	return t.Err()
}

// Grad returns the last Backward's gradient for a watched, kept or traced tensor. It lives until the next Backward or Rewind.
func (t *Tape) Grad(x Tensor) Tensor {
	if x.node == nil || !x.node.keepGradient {
		panic("nn: Grad of a tensor that is not both tracked and kept")
	}
	return Tensor{Data: t.gradientSum(x), shape: x.shape}
}

// gradientFor returns memory that an op must fill with its share of x's gradient, or nil if x needs none.
func (t *Tape) gradientFor(x Tensor) []float32 {
	if x.node == nil {
		return nil
	}
	b := t.arena.get(x.node.size)
	t.fresh = append(t.fresh, freshGradient{x.node, b})
	return b.data[:x.node.size]
}

// gradientSum returns x's gradient so far, for an op to add to, or nil if x needs none.
func (t *Tape) gradientSum(x Tensor) []float32 {
	n := x.node
	if n == nil {
		return nil
	}
	if n.gradient == nil {
		n.gradient = t.arena.get(n.size)
		clear(n.gradient.data[:n.size])
	}
	return n.gradient.data[:n.size]
}

// passGradient gives x the gradient of an output that depends on it with slope one.
func (t *Tape) passGradient(x Tensor, grad []float32) {
	if x.node != nil && x.node.gradient != nil {
		t.combine(t.gradientSum(x), t.gradientSum(x), grad, kernel.Add)
		return
	}
	copy(t.gradientFor(x), grad)
}

func (t *Tape) mergeFreshGradients() {
	for _, f := range t.fresh {
		if f.node.gradient == nil {
			f.node.gradient = f.buffer
			continue
		}
		sum := f.node.gradient.data[:f.node.size]
		t.combine(sum, sum, f.buffer.data[:len(sum)], kernel.Add)
		t.arena.put(f.buffer)
	}
	t.fresh = slices.Delete(t.fresh, 0, len(t.fresh))
}

func (t *Tape) dropGradient(n *node) {
	if n.gradient != nil {
		t.arena.put(n.gradient)
		n.gradient = nil
	}
}

type customOp struct {
	inputs []Tensor
	back   func(grad []float32, inputGrads [][]float32)
}

// Custom adds an op: y, which the caller has computed, becomes a function of the inputs. backward adds the gradient of each
// input into inputGrads, whose entry is nil where none is needed; y and the inputs stay alive for it. With a nil backward, as
// for a model that another runtime serves, Backward through y fails with ErrNotDifferentiable.
func (t *Tape) Custom(y Tensor, backward func(grad []float32, inputGrads [][]float32), inputs ...Tensor) Tensor {
	o := borrow[customOp](t)
	o.inputs, o.back = append(o.inputs[:0], inputs...), backward
	if y = t.record(y, o, inputs...); y.Tracked() {
		pin(y)
		pin(inputs...)
	}
	return y
}

func (o *customOp) backward(t *Tape, grad []float32) {
	if o.back == nil {
		t.Fail(ErrNotDifferentiable)
		return
	}
	grads := borrow[[][]float32](t)
	*grads = (*grads)[:0]
	for _, x := range o.inputs {
		*grads = append(*grads, t.gradientSum(x))
	}
	o.back(grad, *grads)
}
