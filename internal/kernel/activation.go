package kernel

import "math"

// The operands of these functions are as those of vector.go.

// ReLU writes max(x, 0).
func ReLU(dst, src Matrix) {
	if elementwise(dst, src) {
		active.relu(dst, src)
	}
}

// ReLUBack writes the gradient for ReLU's src, given that for its result. The result may stand in for src.
func ReLUBack(dst, src, grad Matrix) {
	if elementwise(dst, src, grad) {
		active.reluBack(dst, src, grad)
	}
}

// A Swish is x·σ(Ax + Bx³), with A at least 1 and B at least 0. SiLU and both approximations of GELU have this form.
type Swish struct{ A, B float32 }

// Apply writes the function of each value.
func (s Swish) Apply(dst, src Matrix) {
	if elementwise(dst, src) {
		active.swish(dst, src, s.A, s.B)
	}
}

// Back writes the gradient for Apply's src, given that for its result.
func (s Swish) Back(dst, src, grad Matrix) {
	if elementwise(dst, src, grad) {
		active.swishBack(dst, src, grad, s.A, s.B)
	}
}

// Max writes max(a[i], b[i]).
func Max(dst, a, b []float32) {
	if vectorwise(dst, a, b) {
		active.larger(dst, a, b)
	}
}

func largerGo(dst, a, b []float32) {
	for i := range dst {
		dst[i] = max(a[i], b[i])
	}
}

// Both of ReLU's loops are written without branches, which would be mispredicted half of the time.
func reluGo(dst, src Matrix) {
	for i := range src.Rows {
		out := dst.Row(i)
		for j, x := range src.Row(i) {
			bits := math.Float32bits(x)
			if x < 0 {
				bits = 0
			}
			out[j] = math.Float32frombits(bits)
		}
	}
}

func reluBackGo(dst, src, grad Matrix) {
	for i := range src.Rows {
		out, g := dst.Row(i), grad.Row(i)
		for j, x := range src.Row(i) {
			bits := math.Float32bits(g[j])
			if x <= 0 {
				bits = 0
			}
			out[j] = math.Float32frombits(bits)
		}
	}
}

func swishGate(x float64, a, b float32) float64 {
	return 1 / (1 + math.Exp(-x*(float64(a)+float64(b)*x*x)))
}

func swishGo(dst, src Matrix, a, b float32) {
	for i := range src.Rows {
		out := dst.Row(i)
		for j, x := range src.Row(i) {
			out[j] = x * float32(swishGate(float64(x), a, b))
		}
	}
}

func swishBackGo(dst, src, grad Matrix, a, b float32) {
	for i := range src.Rows {
		out, g := dst.Row(i), grad.Row(i)
		for j, v := range src.Row(i) {
			x := float64(v)
			gate := swishGate(x, a, b)
			out[j] = g[j] * float32(gate+x*gate*(1-gate)*(float64(a)+3*float64(b)*x*x))
		}
	}
}
