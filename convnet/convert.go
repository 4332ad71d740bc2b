package convnet

import (
	"context"
	"slices"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/nn"
)

// A converter is an nn.Source that gives one network's weights in another form.
type converter struct {
	from, to *nn.Params // the second is only declared
	filters  map[string]filters
	vectors  map[string][]float32
}

// filters says how a convolution's weight changes: each output's values, a matrix of rows by cols, are transposed and scaled.
type filters struct {
	rows, cols int
	scale      []float32 // nil unless folding
}

// convert reads from for to. One of the two has the stored shapes.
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
			f.scale, src.vectors[to.convs[i].Bias.Name()] = scale.Data, shift.Data
		}
		if from.form == folded {
			src.unfold(t.Param(c.Bias).Data, to.convs[i].norm)
		}
		src.filters[c.Weight.Name()] = f
	}
	return src
}

// unfold supplies a BatchNorm that only adds a bias, so that folding it again changes nothing.
func (s converter) unfold(bias []float32, norm batchNorm) {
	each := func(value float32) []float32 { return slices.Repeat([]float32{value}, len(bias)) }
	s.vectors[norm.bias.Name()] = bias
	s.vectors[norm.gain.Name()] = each(1)
	s.vectors[norm.mean.Name()] = each(0)
	s.vectors[norm.variance.Name()] = each(1 - normEpsilon)
}

func (s converter) Check(name string, shape []int) error { return s.to.Check(name, shape) }

func (s converter) Read(name string, offset int, dst []float32) error {
	if vector := s.vectors[name]; vector != nil {
		copy(dst, vector[offset:])
		return nil
	}
	f, ok := s.filters[name]
	if !ok {
		return s.from.Read(name, offset, dst)
	}
	size := f.rows * f.cols
	from := kernel.Matrix{Data: make([]float32, size), Rows: f.rows, Cols: f.cols, Stride: f.cols}
	to := kernel.Matrix{Data: make([]float32, size), Rows: f.cols, Cols: f.rows, Stride: f.rows}
	pointwise := min(f.rows, f.cols) == 1
	if pointwise {
		to.Data = from.Data // a vector is its own transpose
	}
	for len(dst) > 0 {
		out := offset / size
		if err := s.from.Read(name, out*size, from.Data); err != nil {
			return err
		}
		if !pointwise {
			kernel.Transpose(to, from)
		}
		if f.scale != nil {
			kernel.Scale(to.Data, to.Data, f.scale[out])
		}
		n := copy(dst, to.Data[offset%size:])
		offset, dst = offset+n, dst[n:]
	}
	return nil
}
