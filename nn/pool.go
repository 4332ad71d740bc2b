package nn

import "github.com/vitshield/vitshield/internal/kernel"

type maxPoolOp struct {
	windows
	x, y     Tensor
	grad, dx []float32
}

// MaxPool takes each channel's largest value in a sliding square of odd size: [B,H,W,C] gives [B, ⌈H/stride⌉, ⌈W/stride⌉, C].
// Of equal values the first gets the gradient.
func (t *Tape) MaxPool(x Tensor, size, stride int) Tensor {
	w := windowsOf(x, size, stride)
	o := hold(t, maxPoolOp{windows: w, x: x, y: t.Empty(x.Dim(0), w.down, w.across, w.channels)})
	split(t, x.Dim(0)*w.down, 1, o, (*maxPoolOp).poolRow)
	if x.Tracked() {
		pin(x, o.y)
	}
	return t.record(o.y, o, x)
}

// poolRow pools down whole rows first, and then across.
func (o *maxPoolOp) poolRow(w *worker, row, _ int) {
	_, y0, y1 := o.span(row%o.down, o.height)
	tallest := w.matrix(0, o.width, o.channels)
	copy(flat(tallest), o.pixels(o.x.Data, row/o.down, y0, 0, o.width))
	for y := y0 + 1; y < y1; y++ {
		kernel.Max(flat(tallest), flat(tallest), o.pixels(o.x.Data, row/o.down, y, 0, o.width))
	}
	for col := range o.across {
		_, x0, x1 := o.span(col, o.width)
		best := o.y.Data[(row*o.across+col)*o.channels:][:o.channels]
		copy(best, tallest.Row(x0))
		for x := x0 + 1; x < x1; x++ {
			kernel.Max(best, best, tallest.Row(x))
		}
	}
}

// poolChannels is the number of channels in a task of the backward pass, whose windows overlap in space: two cache lines.
const poolChannels = 32

func (o *maxPoolOp) backward(t *Tape, grad []float32) {
	o.grad, o.dx = grad, t.gradientSum(o.x)
	split(t, o.channels, poolChannels, o, func(o *maxPoolOp, _ *worker, lo, hi int) {
		for row := range o.x.Dim(0) * o.down {
			for col := range o.across {
				o.routeWindow(row, col, lo, hi)
			}
		}
	})
}

// routeWindow hands the gradient of channels lo to hi to the pixels that won them.
func (o *maxPoolOp) routeWindow(row, col, lo, hi int) {
	_, y0, y1 := o.span(row%o.down, o.height)
	_, x0, x1 := o.span(col, o.width)
	out, origin := (row*o.across+col)*o.channels, row/o.down*o.height*o.width
	best := o.y.Data[out+lo : out+hi]
	var winners [poolChannels]int
	for y := y1 - 1; y >= y0; y-- {
		for x := x1 - 1; x >= x0; x-- {
			first := (origin+y*o.width+x)*o.channels + lo
			for c, v := range o.x.Data[first:][:len(best)] {
				winner := winners[c]
				if v >= best[c] {
					winner = first
				}
				winners[c] = winner
			}
		}
	}
	for c, g := range o.grad[out+lo : out+hi] {
		o.dx[winners[c]+c] += g
	}
}
