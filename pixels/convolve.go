package pixels

import "github.com/vitshield/vitshield/internal/scanline"

// convolve resizes a row of four bytes a pixel. The fourth byte of the result has no meaning.
func (a *axis) convolve(dst, src []byte) {
	if a.in == a.out {
		copy(dst, src)
		return
	}
	if vectors {
		convolveVector(dst[:4*len(a.Start)], src[:4*(a.end-a.first)], a.Start, a.Count, a.fixed, a.Stride)
		return
	}
	for x, start := range a.Start {
		var red, green, blue int32
		p := src[4*start:]
		for j, w := range a.fixed[x*a.Stride:][:a.Count[x]] {
			q := p[4*j : 4*j+3 : 4*j+3]
			red, green, blue = red+w*int32(q[0]), green+w*int32(q[1]), blue+w*int32(q[2])
		}
		dst[4*x], dst[4*x+1], dst[4*x+2] = roundSum(red), roundSum(green), roundSum(blue)
	}
}

func addRow(sums []int32, row []byte, weight int32) {
	if done := vectorShare(len(sums), 8); done > 0 {
		addRowVector(sums[:done], row[:done], weight)
		sums, row = sums[done:], row[done:]
	}
	for i, v := range row[:len(sums)] {
		sums[i] += weight * int32(v)
	}
}

func roundSums(dst []byte, sums []int32) {
	if done := vectorShare(len(dst), 8); done > 0 {
		roundSumsVector(dst[:done], sums[:done])
		dst, sums = dst[done:], sums[done:]
	}
	for i, sum := range sums[:len(dst)] {
		dst[i] = roundSum(sum)
	}
}

// vectorShare is how many of n items a loop in assembly takes, at lanes items a step.
func vectorShare(n, lanes int) int {
	if !vectors {
		return 0
	}
	return n - n%lanes
}

func roundSum(sum int32) byte { return scanline.Clamp((sum + 1<<(fixedBits-1)) >> fixedBits) }
