package mae

import (
	"image"
	"sync"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// A resizer remembers the taps of recent sizes, so that a warm recovery allocates nothing.
type resizer struct {
	mu   sync.Mutex
	taps map[[2]int]pixels.Taps
}

const rememberedTaps = 32

// resize squashes x, [B, H, W, channels], to a size. The filter is bilinear, which can't overshoot.
func (r *resizer) resize(t *nn.Tape, x nn.Tensor, size image.Point) nn.Tensor {
	if x.Dim(2) != size.X {
		x = t.Resample(x, 2, r.tapsFor(x.Dim(2), size.X))
	}
	if x.Dim(1) != size.Y {
		x = t.Resample(x, 1, r.tapsFor(x.Dim(1), size.Y))
	}
	return x
}

func (r *resizer) tapsFor(in, out int) pixels.Taps {
	r.mu.Lock()
	defer r.mu.Unlock()
	taps, ok := r.taps[[2]int{in, out}]
	if !ok {
		if r.taps == nil || len(r.taps) == rememberedTaps {
			r.taps = map[[2]int]pixels.Taps{}
		}
		taps = pixels.Bilinear.Taps(in, out)
		r.taps[[2]int{in, out}] = taps
	}
	return taps
}
