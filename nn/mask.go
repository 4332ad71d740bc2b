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
	// Bits holds, for each run of 64 channels in turn, a word for each token, with the first channel in its lowest bit.
	Bits   []uint64
	Factor float32
}

// wordBits is the channels in one word of a mask. A matrix product finishes as many columns at a time.
const wordBits = 64

// A Masker is a hook whose Tap does nothing but call Masked, so that a model may set the mask on the site's Linear instead, and
// save a sweep over the activation.
type Masker interface {
	Hook
	// Mask returns the mask that Tap would apply at a site, or nil if Tap must be called.
	Mask(s Site) *Mask
}

// Mask returns the mask that can stand in for Tap at a site, or nil.
func (p Probe) Mask(s Site) *Mask {
	if m, ok := p.Hook.(Masker); ok {
		return m.Mask(s)
	}
	return nil
}

func (c *chain) Mask(s Site) *Mask {
	switch {
	case c.second.Needs(s) == Nothing:
		return c.first.Mask(s)
	case c.first.Needs(s) == Nothing:
		return c.second.Mask(s)
	}
	return nil
}

// NewMask returns a mask with no value picked.
func NewMask(tokens, width int, factor float32) *Mask {
	return &Mask{tokens, width, make([]uint64, tokens*ceilDiv(width, wordBits)), factor}
}

// Set picks a value.
func (m *Mask) Set(token, channel int) { m.Bits[m.word(token, channel)] |= 1 << (channel % wordBits) }

// Has reports whether a value is picked.
func (m *Mask) Has(token, channel int) bool {
	return m.Bits[m.word(token, channel)]>>(channel%wordBits)&1 != 0
}

// Count returns the number of values picked.
func (m *Mask) Count() (n int) {
	for _, word := range m.Bits {
		n += bits.OnesCount64(word)
	}
	return n
}

func (m *Mask) word(token, channel int) int { return channel/wordBits*m.Tokens + token }

// apply scales one block of y in place, and then adds that of plus, if it has data. y has so many tokens for each image. The block
// is the columns of one word, from col0.
func (m *Mask) apply(y, plus kernel.Matrix, tokens, row0, row1, col0 int) {
	col1 := min(y.Cols, col0+wordBits)
	for row0 < row1 {
		token := row0 % tokens
		rows, words := min(row1-row0, tokens-token), noBits[:]
		if token < m.Tokens {
			words = m.Bits[m.word(token, col0):m.word(m.Tokens, col0)]
		}
		rows = min(rows, len(words))
		var addend kernel.Matrix
		if plus.Data != nil {
			addend = plus.Slice(row0, row0+rows, col0, col1)
		}
		kernel.ScaleWhere(y.Slice(row0, row0+rows, col0, col1), addend, words[:rows], m.Factor)
		row0 += rows
	}
}

// noBits stands for the tokens that a mask doesn't cover.
var noBits [64]uint64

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
	split(t, j.dst.Rows, max(16, rowsPerSpan(m.Width)), j, func(j job, _ *worker, lo, hi int) {
		copy(j.dst.Data[lo*j.dst.Cols:hi*j.dst.Cols], j.src.Data[lo*j.src.Cols:])
		for col := 0; col < j.dst.Cols; col += wordBits {
			j.mask.apply(j.dst, kernel.Matrix{}, j.tokens, lo, hi, col)
		}
	})
}
