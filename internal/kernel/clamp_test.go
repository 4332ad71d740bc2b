package kernel

import (
	"math"
	"slices"
	"testing"
)

func TestStepBySign(t *testing.T) {
	const tiny, size, radius = math.SmallestNonzeroFloat32, 0.125, 0.25
	cases := []struct{ x, grad, centre, want float32 }{
		{0.5, 3, 0.5, 0.625},
		{0.5, -1e30, 0.5, 0.375},
		{0.5, tiny, 0.5, 0.625},
		{0.5, -tiny, 0.5, 0.375},
		{0.5, 0, 0.5, 0.5},
		{0.6875, 1, 0.5, 0.75},
		{0.3125, -1, 0.5, 0.25},
		{0.9375, 1, 1, 1},
		{0.0625, -1, 0, 0},
	}
	eachPath(t, func(t *testing.T) {
		var x, grad, centre, want []float32
		for _, c := range slices.Repeat(cases, 5) {
			x, grad, centre, want = append(x, c.x), append(grad, c.grad), append(centre, c.centre), append(want, c.want)
		}
		if StepBySign(x, grad, centre, size, radius); !slices.Equal(x, want) {
			t.Errorf("got %v, want %v", x, want)
		}
	})
}

func TestClampLimitsAllButNaN(t *testing.T) {
	inf := float32(math.Inf(1))
	eachPath(t, func(t *testing.T) {
		x := slices.Repeat([]float32{-inf, -1, -0.125, 0.25, 2, inf, nan}, 5)
		want := slices.Repeat([]float32{-0.25, -0.25, -0.125, 0.25, 0.5, 0.5, nan}, 5)
		if Clamp(x, x, -0.25, 0.5); slices.Compare(x, want) != 0 {
			t.Errorf("got %v, want %v", x, want)
		}
	})
}
