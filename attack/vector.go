package attack

import "math"

func clamp(v, lo, hi float32) float32 { return min(max(v, lo), hi) }

// signed returns size with the sign of v, or zero for zero. It doesn't branch on the sign, which no predictor could guess.
func signed(size, v float32) float32 {
	if v == 0 {
		return 0
	}
	return math.Float32frombits(math.Float32bits(size) ^ math.Float32bits(v)&(1<<31))
}

func abs(v float32) float32 { return math.Float32frombits(math.Float32bits(v) &^ (1 << 31)) }

// dot sums in float64, since the squares of a confident model's gradient vanish in float32.
func dot(a, b []float32) float64 {
	sum := 0.0
	for i, v := range a {
		sum += float64(v) * float64(b[i])
	}
	return sum
}

func squaredDistance(a, b []float32) float64 {
	sum := 0.0
	for i, v := range a {
		d := float64(v - b[i])
		sum += d * d
	}
	return sum
}

// addScaled adds factor·v/size to dst, or nothing if size is zero.
func addScaled(dst, v []float32, factor float32, size float64) {
	if size == 0 {
		return
	}
	scale := float64(factor) / size
	for i := range dst {
		dst[i] += float32(scale * float64(v[i]))
	}
}
