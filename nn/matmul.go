package nn

import "github.com/vitshield/vitshield/internal/kernel"

// maxBlockRows bounds the rows that meet one panel of weights, so that a large batch stays in the cache across panels.
const maxBlockRows = 66 * kernel.TileRows

// A matmul is the one parallel matrix product: c = a·wᵀ + bias + add.
type matmul struct {
	kernel.Product

	activation *rowFunction  // if set, is applied while each block is in the cache
	activated  kernel.Matrix // receives its result, and may be c

	mask      *Mask         // if set, scales c before the activation
	tokens    int           // the rows of each image, for the mask
	afterMask kernel.Matrix // is added once the mask has been applied

	blockRows, panels int

	// A product that goes by rows reads one of these.
	source  kernel.Matrix
	windows *unfoldOp
}

// A product goes by rows if it has at least tallRows, and weights that stay in a core's cache.
const (
	tallRows      = 28 * 28
	cachedWeights = 1 << 18
	rowsPerTask   = 8 * kernel.TileRows
)

func goesByRows(rows, weights int) bool { return rows >= tallRows && weights <= cachedWeights }

// multiplyByRows gives each task a few rows and every panel. The rows are then unfolded, rounded and multiplied without
// leaving the cache, which is what the early layers of a ResNet or a Swin need.
func (t *Tape) multiplyByRows(m matmul) {
	t.expectProduct(m.W, m.C.Rows)
	split(t, m.C.Rows, rowsPerTask, hold(t, m), func(m *matmul, w *worker, lo, hi int) {
		p := kernel.Product{A: &w.left, W: m.W, Bias: m.Bias, C: rowsOf(m.C, lo, hi)}
		if m.Add.Data != nil {
			p.Add = rowsOf(m.Add, lo, hi)
		}
		p.A.Reset(m.W, m.rows(w, lo, hi))
		p.A.Convert(0, hi-lo, &w.scratch)
		p.Block(0, hi-lo, 0, m.C.Cols, &w.scratch)
		m.finish(lo, hi, 0, m.C.Cols)
	})
}

func (m *matmul) rows(w *worker, lo, hi int) kernel.Matrix {
	if m.windows == nil {
		return rowsOf(m.source, lo, hi)
	}
	rows := w.matrix(0, hi-lo, m.windows.values())
	m.windows.unfoldInto(flat(rows), lo, hi)
	return rows
}

func (t *Tape) multiply(m matmul, a kernel.Matrix) {
	if goesByRows(a.Rows, a.Cols*m.C.Cols) {
		m.source = a
		t.multiplyByRows(m)
		return
	}
	m.A = &t.operands.left
	m.A.Reset(m.W, a)
	t.multiplyByPanels(m)
}

// multiplyByPanels converts m.A, and then gives each task one panel.
func (t *Tape) multiplyByPanels(m matmul) {
	rows := m.C.Rows
	t.expectProduct(m.W, rows)
	if m.A.NeedsConvert() {
		grain := roundUp(rowsPerSpan(m.W.Inputs()), m.A.ConvertRows())
		split(t, rows, grain, m.A, func(l *kernel.Left, w *worker, lo, hi int) { l.Convert(lo, hi, &w.scratch) })
	}
	m.panels = ceilDiv(m.C.Cols, kernel.Panel)
	// Rows are split further only where the panels alone would leave threads idle.
	blocks := ceilDiv(rows, maxBlockRows)
	if threads := t.team.Size(); t.shares(m.panels) && m.panels*blocks%threads != 0 {
		blocks = max(blocks, ceilDiv(3*threads, m.panels))
	}
	m.blockRows = roundUp(ceilDiv(rows, blocks), kernel.TileRows)
	split(t, ceilDiv(rows, m.blockRows)*m.panels, 1, hold(t, m), (*matmul).block)
}

func (m *matmul) block(w *worker, task, _ int) {
	row0, col0 := task/m.panels*m.blockRows, task%m.panels*kernel.Panel
	row1, col1 := min(m.C.Rows, row0+m.blockRows), min(m.C.Cols, col0+kernel.Panel)
	m.Block(row0, row1, col0, col1, &w.scratch)
	m.finish(row0, row1, col0, col1)
}

// finish applies the mask and the activation to a block.
func (m *matmul) finish(row0, row1, col0, col1 int) {
	for col := col0; m.mask != nil && col < col1; col += wordBits {
		m.mask.apply(m.C, m.afterMask, m.tokens, row0, row1, col)
	}
	if m.activation != nil {
		m.activation.forward(m.activated.Slice(row0, row1, col0, col1), m.C.Slice(row0, row1, col0, col1))
	}
}

// multiplyTransposed sets c = aᵀ·b, the form of a weight's gradient.
func (t *Tape) multiplyTransposed(c, a, b kernel.Matrix, p kernel.Precision) {
	type job struct {
		right *kernel.Packed
		b     kernel.Matrix
	}
	left, right := &t.operands.left, &t.operands.right
	right.Reset(p, b.Cols, b.Rows)
	split(t, b.Cols, kernel.Panel, job{right, b}, func(j job, w *worker, lo, hi int) {
		j.right.SetColumns(lo, j.b.Slice(0, j.b.Rows, lo, hi), &w.scratch)
	})
	left.ResetTransposed(right, a)
	t.multiplyByPanels(matmul{Product: kernel.Product{A: left, W: right, C: c}})
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
func roundUp(a, b int) int { return ceilDiv(a, b) * b }
