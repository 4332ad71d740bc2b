package kernel

import (
	"math"
	"testing"
)

var tanhGELU = Swish{1.5957691, 1.5957691 * 0.044715}

func tanhGELU64(x float64) float64 {
	return x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x)))
}

func slope64(f func(float64) float64, x float64) float64 { return (f(x+1e-6) - f(x-1e-6)) / 2e-6 }

func TestActivationsOverTheirRange(t *testing.T) {
	values := []float32{-3e38, -1e9, -200, -40, 40, 200, 1e9, 3e38}
	for i := -500; i <= 500; i++ {
		values = append(values, (float32(i)+0.5)/40)
	}
	silu := Swish{A: 1}
	eachPath(t, func(t *testing.T) {
		for name, f := range map[string]struct {
			apply func(dst, src Matrix)
			back  func(dst, src, grad Matrix)
			want  func(x float64) float64
		}{
			"ReLU":      {ReLU, ReLUBack, func(x float64) float64 { return max(x, 0) }},
			"SiLU":      {silu.Apply, silu.Back, func(x float64) float64 { return x / (1 + math.Exp(-x)) }},
			"tanh GELU": {tanhGELU.Apply, tanhGELU.Back, tanhGELU64},
		} {
			x, dst := vector(values), dense(1, len(values))
			f.apply(dst, x)
			expect(t, name, dst, 1e-6, func(_, j int) float64 { return f.want(at(x, 0, j)) })
			fill(dst, 1)
			f.back(dst, x, dst)
			expect(t, name+"'s slope", dst, 1e-6, func(_, j int) float64 { return slope64(f.want, max(-40, min(at(x, 0, j), 40))) })
		}
	})
}
