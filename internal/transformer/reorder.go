package transformer

import (
	"image"
	"slices"

	"github.com/vitshield/vitshield/nn"
)

// A Reorder lists the tokens of a new sequence by their places in the old one.
type Reorder []int

// Padding stands in a Reorder for a token of zeros.
const Padding = -1

// TokenAt returns the place of a point in a sequence that runs row by row, or Padding past the grid's edge.
func TokenAt(grid, p image.Point) int {
	if p.X >= grid.X || p.Y >= grid.Y {
		return Padding
	}
	return p.Y*grid.X + p.X
}

// Apply maps [B, tokens, width] to [B, len(r), width].
func (r Reorder) Apply(t *nn.Tape, x nn.Tensor) nn.Tensor {
	batch, tokens, width := x.Dim(0), x.Dim(1), x.Dim(2)
	if slices.Contains(r, Padding) {
		x = t.Concat(0, x.Reshape(batch*tokens, width), t.Zeros(1, width))
	}
	rows := t.Ints(batch * len(r))
	for item := range batch {
		for i, token := range r {
			row := item*tokens + token
			if token == Padding {
				row = batch * tokens
			}
			rows[item*len(r)+i] = row
		}
	}
	return t.Gather(x, rows).Reshape(batch, len(r), width)
}
