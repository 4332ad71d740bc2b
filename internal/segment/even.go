package segment

import "image"

// maxEvenCuts is the most cells across or down an even grid.
const maxEvenCuts = 6

// evenCells returns the cells of an image that seams divide into equal parts, as in most collages and every tiling. So few lines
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

// evenParts returns the largest number of equal parts that all have a seam between them.
func (d direction) evenParts() int {
	for parts := min(maxEvenCuts, d.lines/minCellSide); parts > 1; parts-- {
		if d.dividesInto(parts) {
			return parts
		}
	}
	return 1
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
