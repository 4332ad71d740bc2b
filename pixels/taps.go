package pixels

import (
	"math"
	"slices"
)

// Taps is a resize along one axis: output i is the sum over j < Count[i] of Weights[i*Stride+j] * input[Start[i]+j].
type Taps struct {
	Start   []int
	Count   []int
	Weights []float32
	Stride  int
}

// Taps returns the weights that resize in samples to out samples, both positive. They are the identity when in equals out.
func (f Filter) Taps(in, out int) Taps {
	var a axis
	a.plan(span{filter: f, in: in, out: out, to: out})
	for i := range a.Start {
		a.Start[i] += a.first
	}
	return a.Taps
}

// fixedBits is the number of fractional bits in Pillow's 8-bit resampling.
const fixedBits = 22

// A span selects the outputs [from, to) of a resize from in samples to out.
type span struct {
	filter            Filter
	in, out, from, to int
}

// An axis holds the taps of a span, in float and in fixed point. Start counts from first.
type axis struct {
	span
	Taps
	fixed      []int32
	first, end int // the inputs that the span reads
	exact      []float64
}

func (a *axis) plan(s span) {
	if a.span == s {
		return
	}
	a.span = s
	scale := float64(s.in) / float64(s.out)
	picks := s.filter == Nearest || s.in == s.out
	a.Stride = 1
	if !picks {
		a.Stride = 2*int(math.Ceil(filters[s.filter].support*max(scale, 1))) + 1
	}
	n := s.to - s.from
	a.Start, a.Count, a.exact = resized(a.Start, n), resized(a.Count, n), resized(a.exact, a.Stride)
	a.Weights, a.fixed = resized(a.Weights, n*a.Stride), resized(a.fixed, n*a.Stride)
	clear(a.Weights)
	clear(a.fixed)
	if picks {
		a.planNearest(scale)
	} else {
		a.planKernel(scale)
	}
	a.first, a.end = a.Start[0], a.Start[n-1]+a.Count[n-1]
	for i := range a.Start {
		a.Start[i] -= a.first
	}
}

// planNearest steps by repeated addition, as Pillow does: the round-off decides ties.
func (a *axis) planNearest(scale float64) {
	centre := scale / 2
	for i := -a.from; i < len(a.Start); i++ {
		if i >= 0 {
			a.Start[i], a.Count[i], a.Weights[i], a.fixed[i] = min(int(centre), a.in-1), 1, 1, 1<<fixedBits
		}
		centre += scale
	}
}

func (a *axis) planKernel(scale float64) {
	filter := filters[a.filter]
	radius, step := float64(filter.support*max(scale, 1)), 1/max(scale, 1)
	for i := range a.Start {
		centre := float64((float64(a.from+i) + 0.5) * scale)
		start, end := max(int(centre-radius+0.5), 0), min(int(centre+radius+0.5), a.in)
		a.Start[i], a.Count[i] = start, end-start
		weights, sum := a.exact[:end-start], 0.0
		for j := range weights {
			weights[j] = 0
			if x := (float64(start+j) - centre + 0.5) * step; x > -filter.support && x <= filter.support {
				weights[j] = filter.kernel(x)
			}
			sum += weights[j]
		}
		for j, w := range weights {
			if sum != 0 {
				w /= sum
			}
			a.Weights[i*a.Stride+j] = float32(w)
			a.fixed[i*a.Stride+j] = int32(w*(1<<fixedBits) + math.Copysign(0.5, w))
		}
	}
}

// resized returns s with length n and any content, reusing its memory when it can.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
