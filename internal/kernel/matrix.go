package kernel

import "fmt"

// Matrix is a row-major view: row i starts at Data[i*Stride].
type Matrix struct {
	Data               []float32
	Rows, Cols, Stride int
}

// Slice returns the view of rows row0 to row1 and columns col0 to col1, the
// ends excluded.
func (m Matrix) Slice(row0, row1, col0, col1 int) Matrix {
	if row0 < 0 || row0 > row1 || row1 > m.Rows || col0 < 0 || col0 > col1 || col1 > m.Cols {
		panic("kernel: slice outside the matrix")
	}
	if row0 == row1 || col0 == col1 {
		return Matrix{Rows: row1 - row0, Cols: col1 - col0}
	}
	return Matrix{m.Data[row0*m.Stride+col0:], row1 - row0, col1 - col0, m.Stride}
}

// Row returns row i, sharing its storage.
func (m Matrix) Row(i int) []float32 {
	return m.Data[i*m.Stride:][:m.Cols:m.Cols]
}

// vector views x as a matrix of one row.
func vector(x []float32) Matrix { return Matrix{x, 1, len(x), len(x)} }

func (m Matrix) empty() bool { return m.Rows == 0 || m.Cols == 0 }

// mustBe panics unless m has this shape and lies within its storage. Assembly
// checks nothing, so every operand passes through here first.
func (m Matrix) mustBe(rows, cols int) {
	if m.Rows != rows || m.Cols != cols || rows < 0 || cols < 0 {
		panic(fmt.Sprintf("kernel: a matrix is %d by %d, want %d by %d", m.Rows, m.Cols, rows, cols))
	}
	if !m.empty() && (m.Stride < 0 || (rows-1)*m.Stride+cols > len(m.Data)) {
		panic(fmt.Sprintf("kernel: %d by %d with stride %d does not fit in %d values", rows, cols, m.Stride, len(m.Data)))
	}
}

// willRead checks an input and shows the access to the race detector.
func (m Matrix) willRead(rows, cols int) {
	m.mustBe(rows, cols)
	raceRead(m)
}

// willWrite checks an output and shows the access to the race detector.
func (m Matrix) willWrite(rows, cols int) {
	m.mustBe(rows, cols)
	raceWrite(m)
}

func copyMatrix(dst, src Matrix) {
	for i := range src.Rows {
		copy(dst.Row(i), src.Row(i))
	}
}

// Transpose writes the transpose of src to dst, which must not overlap it. It
// moves bits unchanged.
func Transpose(dst, src Matrix) {
	src.willRead(src.Rows, src.Cols)
	dst.willWrite(src.Cols, src.Rows)
	rows, cols := src.Rows&^(active.lanes-1), src.Cols&^3
	if rows > 0 && cols > 0 {
		active.transpose(dst, src.Slice(0, rows, 0, cols))
	}
	transposeGo(dst.Slice(cols, src.Cols, 0, rows), src.Slice(0, rows, cols, src.Cols))
	transposeGo(dst.Slice(0, src.Cols, rows, src.Rows), src.Slice(rows, src.Rows, 0, src.Cols))
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }
func roundUp(n, d int) int { return ceilDiv(n, d) * d }
