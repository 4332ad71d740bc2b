package nn

import "github.com/vitshield/vitshield/internal/kernel"

// maxBlockRows bounds the rows that meet one panel of weights, so that a large batch stays in the cache across panels.
const maxBlockRows = 66 * kernel.TileRows

// A matmul is the one parallel matrix product: c = a·wᵀ + bias + add.
type matmul struct {
	kernel.Product
	gelu kernel.Matrix // if set, receives GELU(c) while each block is in the cache; it may be c

	mask      *Mask         // if set, scales c before GELU
	tokens    int           // the rows of each image, for the mask
	afterMask kernel.Matrix // is added once the mask has been applied

	blockRows, panels int
}

func (t *Tape) multiply(m matmul, a kernel.Matrix) {
	m.A = &t.operands.left
	m.A.Reset(m.W.Precision(), a)
	if m.A.NeedsConvert() {
		split(t, a.Rows, rowsPerSpan(a.Cols), m.A, func(l *kernel.Left, _ *worker, lo, hi int) { l.Convert(lo, hi) })
	}
	m.panels = ceilDiv(m.C.Cols, kernel.Panel)
	// Rows are split further only where the panels alone would leave threads idle.
	blocks := ceilDiv(a.Rows, maxBlockRows)
	if threads := t.team.Size(); m.panels*blocks%threads != 0 {
		blocks = max(blocks, ceilDiv(3*threads, m.panels))
	}
	m.blockRows = ceilDiv(ceilDiv(a.Rows, blocks), kernel.TileRows) * kernel.TileRows
	split(t, ceilDiv(a.Rows, m.blockRows)*m.panels, 1, hold(t, m), (*matmul).block)
}

func (m *matmul) block(w *worker, task, _ int) {
	row0, col0 := task/m.panels*m.blockRows, task%m.panels*kernel.Panel
	row1, col1 := min(m.C.Rows, row0+m.blockRows), min(m.C.Cols, col0+kernel.Panel)
	m.Block(row0, row1, col0, col1, &w.scratch)
	for col := col0; m.mask != nil && col < col1; col += wordBits {
		m.mask.apply(m.C, m.afterMask, m.tokens, row0, row1, col)
	}
	if m.gelu.Data != nil {
		kernel.GELU(m.gelu.Slice(row0, row1, col0, col1), m.C.Slice(row0, row1, col0, col1))
	}
}

// multiplyTransposed sets c = aᵀ·b, the form of a weight's gradient.
func (t *Tape) multiplyTransposed(c, a, b kernel.Matrix, p kernel.Precision) {
	type job struct {
		right    *kernel.Packed
		at, a, b kernel.Matrix
	}
	j := job{&t.operands.right, t.Empty(a.Cols, a.Rows).matrix(), a, b}
	j.right.Reset(p, b.Cols, b.Rows)
	split(t, b.Cols, kernel.Panel, j, func(j job, _ *worker, lo, hi int) {
		j.right.SetColumns(lo, j.b.Slice(0, j.b.Rows, lo, hi))
	})
	split(t, a.Cols, kernel.Panel, j, func(j job, _ *worker, lo, hi int) {
		kernel.Transpose(rowsOf(j.at, lo, hi), j.a.Slice(0, j.a.Rows, lo, hi))
	})
	t.multiply(matmul{Product: kernel.Product{W: j.right, C: c}}, j.at)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
