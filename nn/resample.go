package nn

import (
	"image"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/pixels"
)

// Input resizes and crops an image as a model expects, and returns it as [1,H,W,3]. A bad image fails the tape.
func (t *Tape) Input(img image.Image, p pixels.Preprocess) Tensor {
	x := t.Empty(1, p.Height, p.Width, 3)
	t.Fail(t.resizer.ApplyContext(t.ctx, x.Data, p, img))
	return x
}

// ImageOf returns a copy of image i of a batch of shape [B,H,W,3].
func ImageOf(x Tensor, i int) *pixels.Image {
	return &pixels.Image{Pix: append([]float32(nil), x.Item(i)...), Width: x.Dim(2), Height: x.Dim(1)}
}

// Preprocess is the differentiable twin of Input, for images of shape [B,H,W,3]: the same resize and crop, without the rounding
// to eight bits. A size that p refuses fails the tape.
func (t *Tape) Preprocess(x Tensor, p pixels.Preprocess) Tensor {
	resized, crop, err := p.Layout(x.Dim(2), x.Dim(1))
	if err != nil {
		t.Fail(err)
		return t.Empty(x.Dim(0), p.Height, p.Width, 3)
	}
	x = t.resizeAxis(x, 2, p.Filter, resized.X, crop.Min.X, crop.Max.X)
	return t.resizeAxis(x, 1, p.Filter, resized.Y, crop.Min.Y, crop.Max.Y)
}

// resizeAxis resizes an axis to n and keeps lo to hi. Like Pillow, it clips overshoot after each axis.
func (t *Tape) resizeAxis(x Tensor, axis int, f pixels.Filter, n, lo, hi int) Tensor {
	if n == x.Dim(axis) {
		return t.Slice(x, axis, lo, hi)
	}
	taps := f.Taps(x.Dim(axis), n)
	taps.Start, taps.Count, taps.Weights = taps.Start[lo:hi], taps.Count[lo:hi], taps.Weights[lo*taps.Stride:]
	// The margin keeps the gradient of pure black and white, which an attack can still move inwards.
	const margin = 1e-6
	return t.Clamp(t.Resample(x, axis, taps), -margin, 1+margin)
}

type resampleOp struct {
	x        Tensor
	taps     pixels.Taps
	n, inner int
	in, out  []float32 // x and y, or their gradients
	reverse  bool
}

// Resample filters one axis of x: each output is a weighted sum of a run of inputs. The taps must outlive Backward.
func (t *Tape) Resample(x Tensor, axis int, taps pixels.Taps) Tensor {
	outer, n, inner := x.shape.around(axis)
	y := t.Zeros(outer, len(taps.Start), inner)
	y.shape = x.shape.with(axis, len(taps.Start))
	o := hold(t, resampleOp{x: x, taps: taps, n: n, inner: inner, in: x.Data, out: y.Data})
	split(t, outer, rowsPerSpan(n*inner), o, (*resampleOp).sweep)
	return t.record(y, o, x)
}

func (o *resampleOp) backward(t *Tape, grad []float32) {
	o.in, o.out, o.reverse = t.gradientSum(o.x), grad, true
	split(t, len(o.in)/(o.n*o.inner), rowsPerSpan(o.n*o.inner), o, (*resampleOp).sweep)
}

func (o *resampleOp) sweep(_ *worker, lo, hi int) {
	for outer := lo; outer < hi; outer++ {
		for i, start := range o.taps.Start {
			weights := o.taps.Weights[i*o.taps.Stride:][:o.taps.Count[i]]
			out := o.out[(outer*len(o.taps.Start)+i)*o.inner:][:o.inner]
			in := o.in[(outer*o.n+start)*o.inner:][:len(weights)*o.inner]
			switch {
			case o.inner != 3:
				o.mixRows(out, in, weights)
			case o.reverse:
				spreadPixel(in, (*[3]float32)(out), weights)
			default:
				gatherPixel((*[3]float32)(out), in, weights)
			}
		}
	}
}

func (o *resampleOp) mixRows(out, in, weights []float32) {
	for j, weight := range weights {
		if row := in[j*o.inner:][:o.inner]; o.reverse {
			kernel.Axpy(row, out, weight)
		} else {
			kernel.Axpy(out, row, weight)
		}
	}
}

// gatherPixel serves where a row is one pixel, which is too short for a kernel call.
func gatherPixel(out *[3]float32, in, weights []float32) {
	var r, g, b float32
	for j, weight := range weights {
		pixel := (*[3]float32)(in[3*j:])
		r += float32(weight * pixel[0]) // rounded twice on arm64 too
		g += float32(weight * pixel[1])
		b += float32(weight * pixel[2])
	}
	out[0], out[1], out[2] = r, g, b
}

// spreadPixel is the gradient of gatherPixel.
func spreadPixel(in []float32, out *[3]float32, weights []float32) {
	r, g, b := out[0], out[1], out[2]
	for j, weight := range weights {
		pixel := (*[3]float32)(in[3*j:])
		pixel[0] += float32(weight * r)
		pixel[1] += float32(weight * g)
		pixel[2] += float32(weight * b)
	}
}
