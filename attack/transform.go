package attack

import (
	"math"
	"slices"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// diversify, with the given chance, shrinks images by up to a tenth and puts them at a random place on black.
func diversify(t *nn.Tape, x nn.Tensor, chance float32) nn.Tensor {
	if chance == 0 || t.Rand().Float32() >= chance {
		return x
	}
	scale := 0.9 + 0.1*t.Rand().Float64()
	for axis := 2; axis >= 1; axis-- {
		n := x.Dim(axis)
		small := max(1, int(scale*float64(n)))
		before := t.Rand().IntN(n - small + 1)
		x = t.Resample(x, axis, padded(pixels.Bilinear.Taps(n, small), before, n-small-before))
	}
	return x
}

// padded returns taps with outputs of zero before and after their own.
func padded(taps pixels.Taps, before, after int) pixels.Taps {
	taps.Start, taps.Count = pad(taps.Start, before, after), pad(taps.Count, before, after)
	taps.Weights = pad(taps.Weights, before*taps.Stride, after*taps.Stride)
	return taps
}

func pad[T any](values []T, before, after int) []T {
	return slices.Concat(make([]T, before), values, make([]T, after))
}

// blurGradient returns x unchanged, but blurs the gradient that passes back through it.
func blurGradient(t *nn.Tape, x nn.Tensor, radius int) nn.Tensor {
	if radius == 0 {
		return x
	}
	return t.Custom(x.Detach(), func(grad []float32, into [][]float32) {
		g := nn.FromSlice(grad, x.Shape()...)
		for axis := 2; axis >= 1; axis-- {
			g = t.Resample(g, axis, gaussianTaps(x.Dim(axis), radius))
		}
		addScaled(into[0], g.Data, 1, 1)
	}, x)
}

// gaussianTaps blurs n samples, with zeros beyond them, by a bell that reaches three deviations at the radius. The weights are
// not normalised, since steps are.
func gaussianTaps(n, radius int) pixels.Taps {
	stride := min(n, 2*min(n, radius)+1)
	taps := pixels.Taps{Start: make([]int, n), Count: make([]int, n), Weights: make([]float32, n*stride), Stride: stride}
	for i := range n {
		taps.Start[i] = max(0, i-radius)
		taps.Count[i] = i + 1 + min(n-i-1, radius) - taps.Start[i]
		for j := range taps.Count[i] {
			z := 3 * float64(taps.Start[i]+j-i) / float64(radius)
			taps.Weights[i*stride+j] = float32(math.Exp(-z * z / 2))
		}
	}
	return taps
}
