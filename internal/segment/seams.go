package segment

import (
	"cmp"
	"image"
	"slices"
)

const (
	maxSeams = 14 // in each direction
	// stepReach is how far from a line its step is compared with the picture's own. Resizing spreads a step over two pixels.
	stepReach = 2
	// stepFloor is the least step that counts, summed over the colours. The edges of JPEG's blocks mostly stay under it.
	stepFloor = 12
)

// A seam is a row or a column along which the colours may jump, as they do where two pictures meet.
type seam struct {
	at    int
	steps []int // steps[i] counts the jumps among its first i pixels; nil for the image's edge
}

// share returns the share of a stretch of the seam on which the colours jump. The image's edge is a perfect seam.
func (s seam) share(from, to int) float64 {
	if s.steps == nil {
		return 1
	}
	return float64(s.steps[to]-s.steps[from]) / float64(to-from)
}

// A direction reads an image as lines: its columns, or its rows.
type direction struct {
	pix           []byte
	lines, length int
	across, along int // the strides between lines, and between a line's pixels
}

func columnsOf(img *image.RGBA) direction {
	return direction{img.Pix, img.Rect.Dx(), img.Rect.Dy(), 4, img.Stride}
}

func rowsOf(img *image.RGBA) direction {
	return direction{img.Pix, img.Rect.Dy(), img.Rect.Dx(), img.Stride, 4}
}

// steps fills each pixel of a line with the difference between its neighbours on the two sides.
func (d direction) steps(into []int, line int) {
	for i := range into {
		at := line*d.across + i*d.along
		into[i] = distance(d.pix[at-d.across:], d.pix[at+d.across:])
	}
}

// isJump reports whether a step stands out from one a little before or after it. The other may be the far side of a thin frame.
func isJump(before, step, after int) bool { return step > 2*min(before, after)+stepFloor }

// seams returns the image's two edges and the lines with the longest runs of jumps between them, in order.
func (d direction) seams() []seam {
	runs := d.longestRuns()
	var peaks []int
	for line := stepReach; line < d.lines-stepReach; line++ {
		if runs[line] > slices.Max(runs[line-stepReach:line]) && runs[line] >= slices.Max(runs[line:line+stepReach+1]) {
			peaks = append(peaks, line)
		}
	}
	slices.SortStableFunc(peaks, func(a, b int) int { return cmp.Compare(runs[b], runs[a]) })
	peaks = peaks[:min(len(peaks), maxSeams)]
	slices.Sort(peaks)

	seams := []seam{{at: 0}}
	for _, line := range peaks {
		seams = append(seams, d.seamAt(line))
	}
	return append(seams, seam{at: d.lines})
}

// longestRuns returns, for each line, the most by which jumps outnumber other pixels on any stretch of it.
func (d direction) longestRuns() []int {
	const window = 2*stepReach + 1
	runs := make([]int, d.lines)
	var recent [window][]int
	for i := range recent {
		recent[i] = make([]int, d.length)
	}
	for next := 1; next < d.lines-1; next++ {
		d.steps(recent[next%window], next)
		if next < window {
			continue
		}
		line := next - stepReach
		before, after := recent[(line-stepReach)%window], recent[next%window]
		run := 0
		for i, step := range recent[line%window] {
			run = max(run-1, 0)
			if isJump(before[i], step, after[i]) {
				run += 2
			}
			runs[line] = max(runs[line], run)
		}
	}
	return runs
}

func (d direction) seamAt(line int) seam {
	var near [3][]int
	for i := range near {
		near[i] = make([]int, d.length)
		d.steps(near[i], line+(i-1)*stepReach)
	}
	s := seam{at: line, steps: make([]int, d.length+1)}
	for i := range d.length {
		s.steps[i+1] = s.steps[i]
		if isJump(near[0][i], near[1][i], near[2][i]) {
			s.steps[i+1]++
		}
	}
	return s
}
