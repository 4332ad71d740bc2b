package kernel

// TileRows is the number of rows that a kernel computes at once. Splitting rows
// at its multiples wastes no work.
const TileRows = 6

// tileColumns is the width of the narrowest kernel.
const tileColumns = 16

// Product is C = A·Wᵀ + Bias + Add. A and W have the same precision. Bias, of
// length n, and Add, m by n, are optional. Add may be C itself; no other
// operand may overlap C.
type Product struct {
	A      *Left
	W      *Packed
	Bias   []float32
	Add, C Matrix
}

// A stripJob is the argument of a micro-kernel, which multiplies all the rows of
// a by one block of one strip, a tile of TileRows at a time.
type stripJob struct {
	a, w   Matrix // in words
	bias   []float32
	add, c Matrix // without add.Data, nothing is added

	// ahead is how many bytes the kernel moves on, for each word of each tile,
	// as it prefetches the weights that follow w in memory.
	ahead int

	// partial holds the sums that AMX or the spills have begun, in whole tiles of rows, each as long as a strip is wide.
	partial Matrix

	// For scaled operands only. In int8 the offsets and sums hold int32 values.
	rowScales, rowOffsets []float32
	colScales, colSums    []float32

	tile [TileRows * Panel]float32 // the portable kernels' registers
}

// noBias stands in for a bias that is absent, or already added.
var noBias [Panel]float32

// Block computes rows row0 to row1 and columns col0 to col1 of C; col0 is a
// multiple of [Panel]. The result does not depend on how C is split into
// blocks. It is fastest when one worker's blocks ascend through the columns.
func (p *Product) Block(row0, row1, col0, col1 int, s *Scratch) {
	m, n := p.A.m, p.W.n
	if p.A.prec != p.W.prec || p.A.spills != p.W.spilling() || p.A.k != p.W.k {
		panic("kernel: the operands differ in precision or inner dimension")
	}
	p.C.mustBe(m, n)
	if p.Add.Data != nil {
		p.Add.mustBe(m, n)
	}
	if p.Bias != nil {
		vector(p.Bias).mustBe(1, n)
	}
	if p.C.Slice(row0, row1, col0, col1).empty() {
		return
	}
	raceRead(p.A.words.Slice(row0, row1, 0, p.A.words.Cols))
	p.W.eachStrip(col0, col1-col0, func(from, to int, strip Matrix) {
		raceRead(strip)
		p.strip(row0, row1, col0+from, col0+to, strip, s)
	})
}

// strip computes the columns that lie in one strip.
func (p *Product) strip(row0, row1, col0, col1 int, w Matrix, s *Scratch) {
	job, c := &s.job, p.C.Slice(row0, row1, col0, col1)
	raceWrite(c)
	job.c, job.add, job.bias = c, Matrix{}, noBias[:]
	if p.Add.Data != nil {
		job.add = p.Add.Slice(row0, row1, col0, col1)
		raceRead(job.add)
	}
	if p.Bias != nil {
		job.bias = p.Bias[col0:col1]
		raceRead(vector(job.bias))
	}

	mult := active.multiplier(p.W.prec)
	w.Cols = roundUp(c.Cols, tileColumns)
	if w.Cols != c.Cols {
		s.padOutputs(w.Cols)
		defer copyMatrix(c, job.c.Slice(0, c.Rows, 0, c.Cols))
	}
	kernel := mult.kernels[w.Cols/tileColumns-1]
	job.ahead = ceilDiv(w.Stride*wordBytes, ceilDiv(c.Rows, TileRows))

	a := p.A.words.Slice(row0, row1, 0, p.A.words.Cols)
	widened := active.arithmetic(p.W.prec) != p.W.prec
	for k0 := 0; k0 < a.Cols; k0 += blockWords {
		k1 := min(k0+blockWords, a.Cols)
		job.a = a.Slice(0, a.Rows, k0, k1)
		if widened {
			job.w = s.widen(w.Slice(k0/2, ceilDiv(k1, 2), 0, w.Cols))
		} else {
			job.w = w.Slice(k0, k1, 0, w.Cols)
		}
		if p.W.prec.scaled() {
			job.rowScales, job.rowOffsets = p.A.scales[row0:row1], p.A.offsetsFor(k0 / blockWords)[row0:row1]
			job.colScales, job.colSums = p.W.scales[col0:], p.W.sums.Row(k0 / blockWords)[col0:]
		}
		if mult.tiles != nil {
			s.sumTiles(mult.tiles)
		}
		if p.W.coarse && mult.spills != nil {
			job.partial = noSpills
		} else if mult.spills != nil {
			columns := p.A.columns.Slice(k0*wordBytes, k1*wordBytes, 0, p.A.columns.Cols)
			s.sumSpills(mult.spills, p.W.spills[p.W.spillIndex(col0, k0)], columns, row0)
		}
		kernel(job)
		job.add, job.bias = job.c, noBias[:]
	}
}

// padOutputs points the job at copies of its outputs and addends that are width
// columns wide, because kernels load and store whole vectors.
func (s *Scratch) padOutputs(width int) {
	job := &s.job
	rows := job.c.Rows
	edge := matrixIn(&s.edge, rows+1, width)
	job.c = edge.Slice(0, rows, 0, width)
	copy(edge.Row(rows), job.bias)
	job.bias = edge.Row(rows)
	if job.add.Data != nil {
		copyMatrix(job.c, job.add)
		job.add = job.c
	}
}
