package nn

import (
	"fmt"
	"math/bits"

	"github.com/vitshield/vitshield/internal/kernel"
)

// A Mask multiplies some values of an activation by Factor, the same ones for every image. It covers the first Tokens tokens, and
// leaves any others alone.
type Mask struct {
	Tokens, Width int
	// Bits holds a bit for each value, the lowest first. Each token starts a new word.
	Bits   []uint64
	Factor float32
}

// NewMask returns a mask with no value picked.
func NewMask(tokens, width int, factor float32) *Mask {
	return &Mask{tokens, width, make([]uint64, tokens*ceilDiv(width, 64)), factor}
}

// Set picks a value.
func (m *Mask) Set(token, channel int) { m.Bits[m.word(token, channel)] |= 1 << (channel % 64) }

// Has reports whether a value is picked.
func (m *Mask) Has(token, channel int) bool {
	return m.Bits[m.word(token, channel)]>>(channel%64)&1 != 0
}

// Count returns the number of values picked.
func (m *Mask) Count() (n int) {
	for _, word := range m.Bits {
		n += bits.OnesCount64(word)
	}
	return n
}

func (m *Mask) word(token, channel int) int { return token*ceilDiv(m.Width, 64) + channel/64 }

// apply scales, in place, a block that starts at (row0, col0) of a matrix with so many tokens for each image.
func (m *Mask) apply(block kernel.Matrix, row0, col0, tokens int) {
	for row := range block.Rows {
		if token := (row0 + row) % tokens; token < m.Tokens {
			for col := 0; col < block.Cols; col += 64 {
				for word := m.Bits[m.word(token, col0+col)]; word != 0; word &= word - 1 {
					block.Data[row*block.Stride+col+bits.TrailingZeros64(word)] *= m.Factor
				}
			}
		}
	}
}

// fits fails the tape rather than panic, because masks come from files.
func (m *Mask) fits(t *Tape, s shape) bool {
	ok := s.rank == 3 && s.dims[2] == m.Width
	if !ok {
		t.Fail(fmt.Errorf("a mask of width %d doesn't fit an activation of shape %v", m.Width, s))
	}
	return ok
}

type maskOp struct {
	x    Tensor
	mask *Mask
}

// Masked returns x, of shape [B, tokens, width], with the mask's values scaled. A mask of another width fails the tape.
func (t *Tape) Masked(x Tensor, m *Mask) Tensor {
	if !m.fits(t, x.shape) {
		return x
	}
	y := t.record(t.alloc(x.shape), hold(t, maskOp{x, m}), x)
	t.copyMasked(y.Data, x.Data, m, x.Dim(1))
	return y
}

func (o *maskOp) backward(t *Tape, grad []float32) {
	if dx := t.gradientFor(o.x); dx != nil {
		t.copyMasked(dx, grad, o.mask, o.x.Dim(1))
	}
}

func (t *Tape) copyMasked(dst, src []float32, m *Mask, tokens int) {
	type job struct {
		dst, src kernel.Matrix
		mask     *Mask
		tokens   int
	}
	j := job{matrixOf(dst, m.Width), matrixOf(src, m.Width), m, tokens}
	split(t, j.dst.Rows, rowsPerSpan(m.Width), j, func(j job, _ *worker, lo, hi int) {
		copy(j.dst.Data[lo*j.dst.Cols:hi*j.dst.Cols], j.src.Data[lo*j.src.Cols:])
		j.mask.apply(rowsOf(j.dst, lo, hi), lo, 0, j.tokens)
	})
}
