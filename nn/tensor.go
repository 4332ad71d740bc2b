package nn

import (
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/internal/kernel"
)

// A Tensor is a contiguous, row-major array of rank four or less. One that a tape made lives until that tape's Reset, Rewind
// or Release. Ops never write into their inputs.
type Tensor struct {
	Data []float32

	shape  shape
	buffer *buffer // nil if the caller owns Data
	node   *node   // nil unless tracked
}

type shape struct {
	dims [4]int
	rank int
}

func shapeOf(dims ...int) shape {
	s := shape{rank: len(dims)}
	if copy(s.dims[:], dims) < len(dims) {
		panic("nn: rank above four")
	}
	return s
}

func (s shape) size() int { return product(s.dims[:s.rank]) }

func (s shape) String() string { return fmt.Sprint(s.dims[:s.rank]) }

// axis resolves a negative axis, which counts from the end.
func (s shape) axis(axis int) int {
	if axis < -s.rank || axis >= s.rank {
		panic(fmt.Sprintf("nn: no axis %d in shape %v", axis, s))
	}
	return (axis + s.rank) % s.rank
}

func (s shape) with(axis, n int) shape {
	s.dims[s.axis(axis)] = n
	return s
}

func (s shape) without(axis int) shape {
	axis = s.axis(axis)
	return shapeOf(slices.Delete(s.dims[:s.rank], axis, axis+1)...)
}

// around sees the shape as [outer, n, inner], where n is the length of the axis.
func (s shape) around(axis int) (outer, n, inner int) {
	axis = s.axis(axis)
	return product(s.dims[:axis]), s.dims[axis], product(s.dims[axis+1 : s.rank])
}

func product(dims []int) int {
	n := 1
	for _, d := range dims {
		n *= d
	}
	return n
}

// mustFit panics with the op's name unless its operands fit.
func mustFit(ok bool, op string, a, b shape) {
	if !ok {
		panic(fmt.Sprintf("nn: %s of shapes %v and %v", op, a, b))
	}
}

// FromSlice wraps the caller's data without copying it.
func FromSlice(data []float32, shape ...int) Tensor {
	return Tensor{Data: data}.Reshape(shape...)
}

// Reshape returns the same values, and the same gradient, under another shape.
func (x Tensor) Reshape(shape ...int) Tensor {
	x.shape = shapeOf(shape...)
	mustFit(x.shape.size() == len(x.Data), "Reshape", shapeOf(len(x.Data)), x.shape)
	return x
}

// Shape returns a copy of the dimensions.
func (x Tensor) Shape() []int { return slices.Clone(x.shape.dims[:x.shape.rank]) }

// Dim returns the length of an axis; -1 is the last.
func (x Tensor) Dim(axis int) int { return x.shape.dims[x.shape.axis(axis)] }

// Item returns the values at index i of the first axis: one image of a batch, or its logits.
func (x Tensor) Item(i int) []float32 {
	n := len(x.Data) / x.Dim(0)
	return x.Data[i*n : (i+1)*n : (i+1)*n]
}

// Tracked reports whether gradients can flow to x.
func (x Tensor) Tracked() bool { return x.node != nil }

// Detach returns the same values, cut off from gradients.
func (x Tensor) Detach() Tensor {
	x.node = nil
	return x
}

// matrix sees x as rows of its last axis.
func (x Tensor) matrix() kernel.Matrix { return matrixOf(x.Data, x.Dim(-1)) }

func matrixOf(data []float32, cols int) kernel.Matrix {
	return kernel.Matrix{Data: data, Rows: len(data) / cols, Cols: cols, Stride: cols}
}

func rowsOf(m kernel.Matrix, lo, hi int) kernel.Matrix { return m.Slice(lo, hi, 0, m.Cols) }
