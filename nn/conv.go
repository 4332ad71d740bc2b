package nn

import "github.com/vitshield/vitshield/internal/kernel"

// Conv convolves x, [B,H,W,in], with a weight of shape [out, size, size, in]: channels last, unlike PyTorch's. The size is odd,
// and the border is padded with size/2 zeros, so the result is [B, ⌈H/stride⌉, ⌈W/stride⌉, out].
func (t *Tape) Conv(x Tensor, l Linear, stride int) Tensor { return t.ConvAdd(x, l, stride, Tensor{}) }

// ConvAdd returns Conv(x) + residual in one sweep over the output.
func (t *Tape) ConvAdd(x Tensor, l Linear, stride int, residual Tensor) Tensor {
	w := l.Weight.shape
	mustFit(w.rank == 4 && w.dims[1] == w.dims[2] && w.dims[3] == x.Dim(-1), "Conv", x.shape, w)
	o := unfoldOp{windows: windowsOf(x, w.dims[1], stride), image: x.Data}
	tracked := x.Tracked() || residual.Tracked() || t.param(l.Weight).Tracked() || t.param(l.Bias).Tracked()
	if !tracked && t.suitsWinograd(o.windows, l) {
		return t.winograd(x, l, residual)
	}
	if !tracked && !o.trivial() && goesByRows(x.Dim(0)*o.down*o.across, w.size()) {
		y := t.Empty(x.Dim(0), o.down, o.across, w.dims[0])
		m := l.product(t, y, residual)
		m.windows = hold(t, o)
		t.multiplyByRows(m)
		return y
	}
	mark := t.Mark()
	return t.Release(mark, t.LinearAdd(t.unfold(x, w.dims[1], stride), l, residual))
}

// windows is a square that slides over a batch of images. Rows of pixels are numbered across the batch.
type windows struct {
	size, stride            int
	height, width, channels int
	down, across            int // positions
}

func windowsOf(x Tensor, size, stride int) windows {
	mustFit(x.shape.rank == 4 && size%2 == 1 && stride > 0, "a sliding window", x.shape, shapeOf(size, stride))
	return windows{size, stride, x.Dim(1), x.Dim(2), x.Dim(3), ceilDiv(x.Dim(1), stride), ceilDiv(x.Dim(2), stride)}
}

// values returns the number of values in a window.
func (w *windows) values() int { return w.size * w.size * w.channels }

// trivial reports whether the windows are the pixels themselves.
func (w *windows) trivial() bool { return w.size == 1 && w.stride == 1 }

// span returns where the window at a position starts along an axis of length n, and the part lo to hi that is inside the image.
func (w *windows) span(position, n int) (start, lo, hi int) {
	start = position*w.stride - w.size/2
	return start, max(start, 0), min(start+w.size, n)
}

// pixels returns columns lo to hi of one row of an image.
func (w *windows) pixels(data []float32, image, row, lo, hi int) []float32 {
	first := (image*w.height + row) * w.width
	return data[(first+lo)*w.channels : (first+hi)*w.channels]
}

type unfoldOp struct {
	windows
	x               Tensor
	image, unfolded []float32 // values on the way forward, gradients on the way back
}

// unfold lays out each window as a row, [B, down, across, size·size·channels], which makes convolution a matrix product.
func (t *Tape) unfold(x Tensor, size, stride int) Tensor {
	w := windowsOf(x, size, stride)
	if w.trivial() {
		return x
	}
	y := t.Empty(x.Dim(0), w.down, w.across, w.values())
	o := hold(t, unfoldOp{w, x, x.Data, y.Data})
	split(t, x.Dim(0)*w.down*w.across, rowsPerSpan(w.values()), o, func(o *unfoldOp, _ *worker, lo, hi int) {
		o.unfoldInto(o.unfolded[lo*o.values():], lo, hi)
	})
	return t.record(y, o, x)
}

// line returns the place of one line of one window.
func (o *unfoldOp) line(row, col, line int) []float32 {
	n := o.size * o.channels
	return o.unfolded[((row*o.across+col)*o.size+line)*n:][:n]
}

// unfoldInto writes the windows from lo to hi, numbered across the batch, one after another.
func (o *unfoldOp) unfoldInto(dst []float32, lo, hi int) {
	line, pitch := o.size*o.channels, o.width*o.channels
	for row := lo / o.across; row*o.across < hi; row++ {
		top, y0, y1 := o.span(row%o.down, o.height)
		src := o.image[(row/o.down*o.height+y0)*pitch:]
		for col := max(0, lo-row*o.across); col < min(o.across, hi-row*o.across); col++ {
			left, x0, x1 := o.span(col, o.width)
			if y1-y0 < o.size || x1-x0 < o.size {
				clear(dst[:o.values()])
			}
			from, to, count := x0*o.channels, (y0-top)*line+(x0-left)*o.channels, (x1-x0)*o.channels
			for y := range y1 - y0 {
				copy(dst[to+y*line:], src[from+y*pitch:][:count])
			}
			dst = dst[o.values():]
		}
	}
}

func (o *unfoldOp) backward(t *Tape, grad []float32) {
	o.image, o.unfolded = t.gradientSum(o.x), grad
	split(t, o.x.Dim(0)*o.height, rowsPerSpan(o.width*o.size*o.channels), o, (*unfoldOp).foldRows)
}

// foldRows goes by rows of the image, not by windows, which overlap.
func (o *unfoldOp) foldRows(_ *worker, lo, hi int) {
	for row := lo; row < hi; row++ {
		image, y := row/o.height, row%o.height
		for line := range o.size {
			centre := y + o.size/2 - line
			if centre < 0 || centre >= o.height || centre%o.stride != 0 {
				continue
			}
			for col := range o.across {
				left, x0, x1 := o.span(col, o.width)
				dx := o.pixels(o.image, image, y, x0, x1)
				addTo(dx, o.line(image*o.down+centre/o.stride, col, line)[(x0-left)*o.channels:][:len(dx)])
			}
		}
	}
}

// addTo adds src to dst. A line of a few pixels is too short to pay for a kernel's checks.
func addTo(dst, src []float32) {
	if len(dst) >= 32 {
		kernel.Add(dst, dst, src)
		return
	}
	for i, v := range src {
		dst[i] += v
	}
}
