package segment

import "image"

// maxEvenCuts is the most cells across or down an even grid.
const maxEvenCuts = 6

// evenCells returns the cells of an image that is divided into equal parts, as in most collages and every tiling. So few lines
// need testing that faint seams are evidence enough, and no line within a picture can split it.
func evenCells(img *image.RGBA) []Part {
	size := img.Rect.Size()
	across, down := columnsOf(img).evenParts(), rowsOf(img).evenParts()
	if across*down == 1 {
		return nil
	}
	var cells []Part
	for y := range down {
		for x := range across {
			rect := image.Rect(x*size.X/across, y*size.Y/down, (x+1)*size.X/across, (y+1)*size.Y/down)
			cells = append(cells, Part{Rect: rect})
		}
	}
	return cells
}

// evenParts returns the largest number of equal parts that repeat each other, or else that all have a seam between them.
func (d direction) evenParts() int {
	for _, fits := range []func(parts int) bool{d.repeats, d.dividesInto} {
		for parts := min(maxEvenCuts, d.lines/minCellSide); parts > 1; parts-- {
			if fits(parts) {
				return parts
			}
		}
	}
	return 1
}

// repeats reports whether the lines are far more like those one part further on than like those half a part further on. That
// finds a tiling whose picture has the same background on both sides, and so leaves no seam.
func (d direction) repeats(parts int) bool {
	period := (d.lines + parts/2) / parts
	return 3*d.change(period) < d.change(period/2)
}

// change returns the mean difference between pixels that are so many lines apart, from a sample of them.
func (d direction) change(shift int) float64 {
	const stride = 5
	sum, count := 0, 0
	for line := 0; line+shift < d.lines; line += stride {
		for i := 0; i < d.length; i += stride {
			at := line*d.across + i*d.along
			sum += distance(d.pix[at:], d.pix[at+shift*d.across:])
			count++
		}
	}
	return float64(sum) / float64(count)
}

func (d direction) dividesInto(parts int) bool {
	slack := 1 + d.lines/100 // for rounding, and for gaps between the pictures
	for cut := 1; cut < parts; cut++ {
		clearest := 0.0
		for line := cut*d.lines/parts - slack; line <= cut*d.lines/parts+slack; line++ {
			clearest = max(clearest, d.seamAt(line).share(0, d.length))
		}
		if clearest < evenSeam {
			return false
		}
	}
	return true
}
