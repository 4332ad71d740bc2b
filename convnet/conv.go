package convnet

import "github.com/vitshield/vitshield/nn"

// A form is a way to hold a convolution and the BatchNorm that follows it.
type form int

const (
	asStored     form = iota // a checkpoint's [out, in, size, size], which nothing computes with
	asRounded                // that shape, at the precision that it is loaded with, for saving
	channelsLast             // [out, size, size, in], for training
	folded                   // that, with BatchNorm merged into the weight and a bias
)

// A conv is a convolution and its BatchNorm.
type conv struct {
	nn.Linear
	norm             batchNorm // zero once folded
	in, size, stride int
}

type batchNorm struct{ gain, bias, mean, variance *nn.Param }

func (n *network) declareConv(name, norm string, out, in, size, stride int) *conv {
	c, ps := &conv{in: in, size: size, stride: stride}, &n.params
	exact := n.staysExact(size)
	switch {
	case n.form == asStored, n.form == asRounded && exact:
		c.Weight = ps.Values(name+".weight", out, in, size, size)
	case n.form == asRounded:
		c.Weight = ps.Matrix(name+".weight", out, in, size, size)
	case n.form == channelsLast:
		c.Weight = ps.Matrix(name+".weight", out, size, size, in)
	case exact:
		c.Linear = ps.ExactLinear(name, out, size, size, in)
	default:
		c.Linear = ps.Linear(name, out, size, size, in)
	}
	if n.form != folded {
		vector := func(part string) *nn.Param { return ps.Values(norm+"."+part, out) }
		c.norm = batchNorm{vector("weight"), vector("bias"), vector("running_mean"), vector("running_var")}
	}
	n.convs = append(n.convs, c)
	return c
}

// staysExact reports whether the next convolution is float32 at every precision. The stem meets the pixels, whose smallest
// changes bfloat16 would round away. The first block's pointwise ones are cheap, and meet channels of such different sizes that
// they made most of an int8 ResNet-50's error.
func (n *network) staysExact(size int) bool {
	return n.stem == nil || len(n.blocks) == 0 && size == 1
}

// forward adds the residual, unless that is the zero Tensor, and then applies the activation.
func (c *conv) forward(t *nn.Tape, x, residual nn.Tensor, then nn.Activation) nn.Tensor {
	if c.norm.gain == nil {
		return t.ConvAdd(x, c.Then(then), c.stride, residual)
	}
	scale, shift := c.norm.affine(t)
	x = t.Add(t.Mul(t.Conv(x, c.Linear, c.stride), scale), shift)
	if residual.Data != nil {
		x = t.Add(x, residual)
	}
	return t.Activate(x, then)
}

// affine returns the factor and the addend for each channel. The statistics are always the stored ones: a batch's own would make
// an image's result depend on its neighbours.
func (b batchNorm) affine(t *nn.Tape) (scale, shift nn.Tensor) {
	scale = t.Div(t.Param(b.gain), t.Sqrt(t.Shift(t.Param(b.variance).Detach(), normEpsilon)))
	return scale, t.Sub(t.Param(b.bias), t.Mul(scale, t.Param(b.mean).Detach()))
}
