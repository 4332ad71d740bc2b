package segment

import (
	"cmp"
	"image"
	"slices"
)

const (
	maxCells = maxEvenCuts * maxEvenCuts
	// maxFaintCells keeps the windows and doors of an ordinary photograph from costing many passes.
	maxFaintCells = 2
	// A cell's sides are at least a tenth of the image's short side, and at least minCellSide pixels.
	minCellSide   = 40
	maxCellAspect = 3
	// sameCell is the share of their union from which two cells count as one, such as a picture with and without its frame.
	sameCell = 0.7
)

// These are shares of a line on which the colours jump. Lines through a rough texture reach about 0.4.
const (
	evenSeam  = 0.55 // enough for a line that crosses the whole image at an even division
	faintSeam = 0.65 // enough for a guess
	clearSeam = 0.85
)

// A grid holds an image's possible seams.
type grid struct {
	columns, rows []seam
	minSide       int
}

// A cell is a rectangle with a seam, or the image's edge, on each side.
type cell struct {
	rect     image.Rectangle
	strength float64 // the share of its weakest side on which the colours jump
}

// cells returns the rectangles that look like pictures that were pasted into the image, the clearest first.
func cells(img *image.RGBA) []Part {
	size := img.Rect.Size()
	g := grid{columnsOf(img).seams(), rowsOf(img).seams(), max(minCellSide, min(size.X, size.Y)/10)}
	var found []cell
	for _, across := range g.spans(g.columns) {
		for _, down := range g.spans(g.rows) {
			c, ok := g.cellBetween(across, down)
			if ok {
				found = append(found, c)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b cell) int { return cmp.Compare(b.strength, a.strength) })

	kept := evenCells(img)
	faint := 0
	for _, c := range found {
		if len(kept) == maxCells || faint == maxFaintCells {
			break
		}
		known := slices.ContainsFunc(kept, func(p Part) bool { return overlap(p.Rect, c.rect) >= sameCell })
		if known || overlap(img.Rect, c.rect) >= sameCell {
			continue
		}
		guess := c.strength < clearSeam
		if guess {
			faint++
		}
		kept = append(kept, Part{Rect: c.rect, Guess: guess})
	}
	return kept
}

// A span is two seams and all those between them.
type span []seam

func (s span) from() int { return s[0].at }
func (s span) to() int   { return s[len(s)-1].at }

// spans returns every span that is wide enough for a cell.
func (g grid) spans(seams []seam) []span {
	var spans []span
	for first := range seams {
		for last := first + 1; last < len(seams); last++ {
			if seams[last].at-seams[first].at >= g.minSide {
				spans = append(spans, seams[first:last+1])
			}
		}
	}
	return spans
}

// ends returns the strength of the weaker of the span's two ends, along another span.
func (s span) ends(along span) float64 {
	return min(s[0].share(along.from(), along.to()), s[len(s)-1].share(along.from(), along.to()))
}

func (g grid) cellBetween(across, down span) (cell, bool) {
	c := cell{image.Rect(across.from(), down.from(), across.to(), down.to()), min(across.ends(down), down.ends(across))}
	size := c.rect.Size()
	if c.strength < faintSeam || max(size.X, size.Y) > maxCellAspect*min(size.X, size.Y) {
		return c, false
	}
	// A line inside that is as clear as the sides makes this several cells. A fainter one, such as a horizon, doesn't.
	split := min(c.strength, clearSeam)
	return c, g.clearestInside(across, down) < split && g.clearestInside(down, across) < split
}

// clearestInside returns the strength of the clearest seam that would cut a span into two cells.
func (g grid) clearestInside(s, along span) float64 {
	clearest := 0.0
	for _, inner := range s {
		if min(inner.at-s.from(), s.to()-inner.at) >= g.minSide {
			clearest = max(clearest, inner.share(along.from(), along.to()))
		}
	}
	return clearest
}

// overlap returns the share of two rectangles' union that they have in common.
func overlap(a, b image.Rectangle) float64 {
	area := func(r image.Rectangle) float64 { return float64(r.Dx() * r.Dy()) }
	common := area(a.Intersect(b))
	return common / (area(a) + area(b) - common)
}
