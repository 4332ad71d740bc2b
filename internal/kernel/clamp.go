package kernel

// Clamp writes x[i], limited to [lo, hi]. A NaN stays one.
func Clamp(dst, x []float32, lo, hi float32) {
	if vectorwise(dst, x, x) {
		active.clamp(dst, x, lo, hi)
	}
}

func clampGo(dst, x []float32, lo, hi float32) {
	for i := range dst {
		dst[i] = min(max(x[i], lo), hi)
	}
}

// StepBySign adds size times the sign of grad[i] to x[i]. It then brings the sum within radius of centre[i], and into [0, 1].
func StepBySign(x, grad, centre []float32, size, radius float32) {
	if vectorwise(x, grad, centre) {
		active.stepBySign(x, grad, centre, size, radius)
	}
}

func stepBySignGo(x, grad, centre []float32, size, radius float32) {
	for i, v := range x {
		sign := min(max(float32(grad[i]*0x1p75)*0x1p75, -1), 1)
		v = min(max(v+sign*size, centre[i]-radius), centre[i]+radius)
		x[i] = min(max(v, 0), 1)
	}
}
