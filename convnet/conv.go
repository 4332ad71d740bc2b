package convnet

import (
	"context"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/nn"
)

// A form is a way to hold a convolution and the BatchNorm that follows it.
type form int

const (
	asStored     form = iota // a checkpoint's [out, in, size, size], which nothing computes with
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
	switch {
	case n.form == asStored:
		c.Weight = ps.Values(name+".weight", out, in, size, size)
	case n.form == channelsLast:
		c.Weight = ps.Matrix(name+".weight", out, size, size, in)
	case n.stem == nil: // it meets the pixels, whose smallest changes bfloat16 would round away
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

// A converter is an nn.Source that gives one network's weights in another form.
type converter struct {
	from, to *nn.Params // the second is only declared
	filters  map[string]filters
	biases   map[string][]float32
}

// filters says how a convolution's weight changes: each output's values, a matrix of rows by cols, are transposed and scaled.
type filters struct {
	rows, cols int
	scale      []float32 // nil unless folding
}

// convert reads from, which is stored or channels-last, for to.
func convert(from, to *network) converter {
	t := nn.NewTape(context.Background()) // a few vectors, not worth cancelling
	src := converter{&from.params, &to.params, map[string]filters{}, map[string][]float32{}}
	for i, c := range from.convs {
		f := filters{rows: c.size * c.size, cols: c.in}
		if from.form == asStored {
			f.rows, f.cols = f.cols, f.rows
		}
		if to.form == folded {
			scale, shift := c.norm.affine(t)
			f.scale, src.biases[to.convs[i].Bias.Name()] = scale.Data, shift.Data
		}
		src.filters[c.Weight.Name()] = f
	}
	return src
}

func (s converter) Check(name string, shape []int) error { return s.to.Check(name, shape) }

func (s converter) Read(name string, offset int, dst []float32) error {
	if bias := s.biases[name]; bias != nil {
		copy(dst, bias[offset:])
		return nil
	}
	f, ok := s.filters[name]
	if !ok {
		return s.from.Read(name, offset, dst)
	}
	size := f.rows * f.cols
	from := kernel.Matrix{Data: make([]float32, size), Rows: f.rows, Cols: f.cols, Stride: f.cols}
	to := kernel.Matrix{Data: make([]float32, size), Rows: f.cols, Cols: f.rows, Stride: f.rows}
	for len(dst) > 0 {
		out := offset / size
		if err := s.from.Read(name, out*size, from.Data); err != nil {
			return err
		}
		kernel.Transpose(to, from)
		if f.scale != nil {
			kernel.Scale(to.Data, to.Data, f.scale[out])
		}
		n := copy(dst, to.Data[offset%size:])
		offset, dst = offset+n, dst[n:]
	}
	return nil
}
