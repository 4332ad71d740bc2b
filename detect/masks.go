package detect

import (
	"fmt"
	"image"

	"github.com/vitshield/vitshield/nn"
)

// masks is a set of rectangles on a model's input. Any square patch of some size, wherever it lies, is hidden by one of the
// large masks, and also by one of the small masks inside that one.
type masks struct {
	side int // the patch's
	// rects holds the large masks, and then the small ones of each in turn.
	rects []image.Rectangle
	// large counts the large masks, and small those inside each, which is zero if none could be smaller.
	large, small int
	// kept lists the tokens that each mask leaves. It is nil if the masks are painted grey instead.
	kept [][]int
}

func newMasks(info nn.Info, p Patch) (*masks, error) {
	input := image.Pt(info.Preprocess.Width, info.Preprocess.Height)
	cell, grid := 1, input
	// A defence in front of the model, such as JPEG, may carry a patch into tokens that it doesn't touch.
	drops := info.Tokens.CanDrop && info.Hooks == ""
	if drops {
		cell, grid = info.Tokens.PatchSize, info.Tokens.Grid
	}
	touched := (min(p.Size, max(input.X, input.Y))+cell-2)/cell + 1 // cells, at the worst offset
	large := cover(image.Rectangle{Max: grid}, touched, p.Masks)
	if len(large) == 1 {
		return nil, fmt.Errorf("a mask for a patch of %d pixels would hide all of the model's %d×%d input: use a smaller patch size",
			p.Size, input.X, input.Y)
	}
	m, all := &masks{side: p.Size, large: len(large)}, large
	for _, r := range large {
		if small := cover(r, touched, p.Split); len(small) > 1 {
			m.small = len(small)
			all = append(all, small...)
		}
	}
	for _, r := range all {
		m.rects = append(m.rects, image.Rectangle{r.Min.Mul(cell), r.Max.Mul(cell)})
		if drops {
			m.kept = append(m.kept, cellsOutside(r, grid))
		}
	}
	return m, nil
}

// cover returns up to n by n rectangles of one size, such that any square of a side in an area lies within one of them.
func cover(area image.Rectangle, side, n int) (rects []image.Rectangle) {
	lefts, width := windows(area.Dx(), side, n)
	tops, height := windows(area.Dy(), side, n)
	for _, top := range tops {
		for _, left := range lefts {
			rects = append(rects, image.Rect(left, top, left+width, top+height).Add(area.Min))
		}
	}
	return rects
}

// windows is cover along one line. It returns the starts, and the least length that will do.
func windows(cells, run, n int) (starts []int, length int) {
	run = min(run, cells)
	places := cells - run + 1
	stride := (places + n - 1) / n
	for start := 0; start < places; start += stride {
		starts = append(starts, min(start, places-stride))
	}
	return starts, stride + run - 1
}

func cellsOutside(r image.Rectangle, grid image.Point) (cells []int) {
	for cell := range grid.X * grid.Y {
		if !image.Pt(cell%grid.X, cell/grid.X).In(r) {
			cells = append(cells, cell)
		}
	}
	return cells
}

func (m *masks) String() string {
	how := "dropped"
	if m.kept == nil {
		how = "grey"
	}
	large, small := m.rects[0].Size(), m.rects[len(m.rects)-1].Size()
	return fmt.Sprintf("patches of %d pixels, %d masks of %d×%d with %d of %d×%d in each, %s, zoom %g",
		m.side, m.large, large.X, large.Y, m.small, small.X, small.Y, how, zoomSide)
}

// inside returns the range of the small masks in a large one, or of that one itself if it has none.
func (m *masks) inside(large int) (first, end int) {
	if m.small == 0 {
		return large, large + 1
	}
	first = m.large + large*m.small
	return first, first + m.small
}

// paint returns one image with a mask in grey.
func (m *masks) paint(t *nn.Tape, x nn.Tensor, mask int) nn.Tensor {
	const grey = 0.5
	height, width, r := x.Dim(1), x.Dim(2), m.rects[mask]
	hidden := t.Zeros(1, height, width, 3)
	for y := r.Min.Y; y < r.Max.Y; y++ {
		for i := 3 * r.Min.X; i < 3*r.Max.X; i++ {
			hidden.Data[3*y*width+i] = 1
		}
	}
	shown := t.Shift(t.Scale(hidden, -1), 1)
	return t.Add(t.Mul(x, shown), t.Scale(hidden, grey))
}
