package nn

import "math"

// Affine maps an output position (u, v) to the input position (A[0]u + A[1]v + A[2], A[3]u + A[4]v + A[5]). Both run from −1 to 1
// across the image's outer edges, as in PyTorch's affine_grid without align_corners.
type Affine [6]float64

type warpOp struct {
	x, y   Tensor
	affine Affine
}

// Warp resamples images of shape [B,H,W,3] through an affine map, bicubically and with reflected edges. Values may overshoot [0,1].
func (t *Tape) Warp(x Tensor, a Affine) Tensor {
	mustFit(x.shape.rank == 4 && x.Dim(3) == 3, "Warp", x.shape, shapeOf(3))
	o := hold(t, warpOp{x, t.alloc(x.shape), a})
	split(t, x.Dim(0)*x.Dim(1), rowsPerSpan(3*x.Dim(2)), o, (*warpOp).rows)
	return t.record(o.y, o, x)
}

func (o *warpOp) rows(_ *worker, lo, hi int) {
	height, width := o.x.Dim(1), o.x.Dim(2)
	var across, down [warpRun]cubicTaps
	for row := lo; row < hi; row++ {
		src, dst := o.x.Item(row/height), o.y.Data[row*width*3:]
		for first := 0; first < width; first += warpRun {
			run := min(warpRun, width-first)
			for i := range run {
				o.locate(&across[i], &down[i], first+i, row%height, width, height)
			}
			for i := range run {
				interpolate((*[3]float32)(dst[(first+i)*3:]), src, width, &across[i], &down[i])
			}
		}
	}
}

// warpRun is how many pixels are located before any is read. The CPU then overlaps their long chains of arithmetic.
const warpRun = 16

func interpolate(dst *[3]float32, src []float32, width int, across, down *cubicTaps) {
	var r, g, b float32
	var reflected [12]float32
	w, inside := &across.weight, across.index[3]-across.index[0] == 3
	for i, y := range &down.index {
		line, p := src[y*width*3:], &reflected
		if inside {
			p = (*[12]float32)(line[across.index[0]*3:])
		} else {
			for j, x := range &across.index {
				copy(p[3*j:], line[x*3:][:3])
			}
		}
		r += float32(down.weight[i] * blend(w, p[0], p[3], p[6], p[9]))
		g += float32(down.weight[i] * blend(w, p[1], p[4], p[7], p[10]))
		b += float32(down.weight[i] * blend(w, p[2], p[5], p[8], p[11]))
	}
	dst[0], dst[1], dst[2] = r, g, b
}

// blend converts each product, as the rest of the forward pass does, so that arm64 doesn't fuse it with a sum and round
// otherwise than x86.
func blend(w *[4]float32, a, b, c, d float32) float32 {
	return float32(w[0]*a) + float32(w[1]*b) + float32(w[2]*c) + float32(w[3]*d)
}

func (o *warpOp) backward(t *Tape, grad []float32) {
	height, width, dx := o.x.Dim(1), o.x.Dim(2), t.gradientSum(o.x)
	var across, down cubicTaps
	for pixel := range len(grad) / 3 {
		row, g := pixel/width, grad[pixel*3:][:3]
		o.locate(&across, &down, pixel%width, row%height, width, height)
		for i, y := range &down.index {
			line := dx[(row/height*height+y)*width*3:]
			for j, x := range &across.index {
				w, p := down.weight[i]*across.weight[j], line[x*3:][:3]
				p[0], p[1], p[2] = p[0]+w*g[0], p[1]+w*g[1], p[2]+w*g[2]
			}
		}
	}
}

// locate finds the inputs of one output pixel.
func (o *warpOp) locate(across, down *cubicTaps, col, row, width, height int) {
	a, u, v := &o.affine, float64(2*col+1)/float64(width)-1, float64(2*row+1)/float64(height)-1
	across.at(((a[0]*u+a[1]*v+a[2]+1)*float64(width)-1)/2, width)
	down.at(((a[3]*u+a[4]*v+a[5]+1)*float64(height)-1)/2, height)
}

// cubicTaps is the four inputs along one axis, weighted by Keys' kernel with a = −0.75.
type cubicTaps struct {
	index  [4]int
	weight [4]float32
}

func (c *cubicTaps) at(position float64, n int) {
	const a = -0.75
	floor := math.Floor(position)
	f := float32(position - floor)
	g := 1 - f
	near := func(x float32) float32 { return float32((float32((a+2)*x)-(a+3))*x*x) + 1 }
	c.weight[0], c.weight[1], c.weight[2], c.weight[3] = a*f*g*g, near(f), near(g), a*g*f*f
	first := int(floor) - 1
	if first >= 0 && first+3 < n {
		c.index[0], c.index[1], c.index[2], c.index[3] = first, first+1, first+2, first+3
		return
	}
	for i := range c.index {
		index := ((first+i)%(2*n) + 2*n) % (2 * n)
		c.index[i] = min(index, 2*n-1-index)
	}
}
