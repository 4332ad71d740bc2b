package kernel

// Left is the left operand A of a product, m rows by k, in the form that a
// [Packed] needs. The zero value is ready for Reset.
type Left struct {
	prec       Precision
	m, k       int
	source     Matrix
	transposed bool   // source is k by m
	words      Matrix // what the kernels read: source itself, or a view of storage
	storage    []float32

	scales  []float32      // for each row, in int8 and paired
	offsets Matrix         // for each row: in int8 the int32 that stands for 0, and in paired the extra terms of each block
	columns Matrix         // the bytes of words, transposed, where the weights have spills
	spills  *spillRoutines // the weights' own
}

// cachedValues is how many a quantizer takes at once: it reads them twice, and they stay in the first-level cache.
const cachedValues = 1 << 12

// Reset makes l stand for a in products with w, reusing its storage. If [Left.NeedsConvert], every row must be converted
// before a product reads it; otherwise l aliases a.
func (l *Left) Reset(w *Packed, a Matrix) {
	a.mustBe(a.Rows, a.Cols)
	if a.Rows > 1 && a.Stride < a.Cols {
		panic("kernel: the rows of a left operand overlap")
	}
	l.source, l.transposed = a, false
	l.allocate(w, a.Rows, a.Cols)
}

// ResetTransposed is Reset for an operand that is given transposed. w is in F32 or BF16, and comes from [Packed.Reset].
func (l *Left) ResetTransposed(w *Packed, at Matrix) {
	at.mustBe(at.Rows, at.Cols)
	if w.prec.scaled() {
		panic("kernel: a scaled operand is given by rows")
	}
	l.source, l.transposed = at, true
	l.allocate(w, at.Cols, at.Rows)
}

func (l *Left) allocate(w *Packed, m, k int) {
	prec := w.prec
	l.prec, l.m, l.k, l.words, l.spills = prec, m, k, l.source, w.spilling()
	if !l.NeedsConvert() {
		return
	}
	words := active.arithmetic(prec).words(k)
	// An odd number of lines to a row spreads a tile's rows over the cache's sets.
	l.words = matrixIn(&l.storage, m, roundUp(words, lineWords)|lineWords)
	l.words.Cols = words
	if prec.scaled() {
		l.scales = resize(l.scales, m)
		l.offsets = matrixIn(&l.offsets.Data, ceilDiv(words, blockWords), m)
	}
	if l.spills != nil {
		// A block of rows is rounded up to tiles, and then to spillRows.
		l.columns = matrixIn(&l.columns.Data, words*wordBytes, roundUp(m+TileRows+spillRows, spillRows)/wordBytes)
	}
}

// NeedsConvert reports whether Convert has anything to do.
func (l *Left) NeedsConvert() bool { return l.transposed || active.arithmetic(l.prec) != F32 }

// ConvertRows returns the number of rows at whose multiples it is fastest to split the calls of Convert.
func (l *Left) ConvertRows() int {
	if l.transposed {
		return Panel // the source is then read several cache lines at a time
	}
	return lineWords
}

// Convert rounds, scales or quantises rows row0 to row1. Calls on different rows may run concurrently.
func (l *Left) Convert(row0, row1 int, s *Scratch) {
	if !l.NeedsConvert() {
		return
	}
	dst := l.words.Slice(row0, row1, 0, l.words.Cols)
	if dst.empty() {
		return
	}
	if l.transposed {
		l.convertColumns(dst, l.source.Slice(0, l.k, row0, row1), s)
		return
	}
	src := l.source.Slice(row0, row1, 0, l.k)
	raceRead(src)
	raceWrite(dst)
	switch l.prec {
	case BF16:
		active.roundRows(dst, src)
	case paired:
		for i := range src.Rows {
			l.scales[row0+i] = balance(dst.Row(i), src.Row(i), l.offsets, row0+i)
		}
	default:
		l.quantizeRows(dst, src, row0, s)
	}
}

// convertColumns rounds first, which leaves half as many words to transpose.
func (l *Left) convertColumns(dst, columns Matrix, s *Scratch) {
	if active.arithmetic(l.prec) == BF16 {
		raceRead(columns)
		pairs := matrixIn(&s.words, dst.Cols, dst.Rows)
		active.pairRows(pairs, columns)
		columns = pairs
	}
	Transpose(dst, columns)
}

func (l *Left) quantizeRows(dst, src Matrix, first int, s *Scratch) {
	step := max(1, cachedValues/src.Cols)
	mult, zeros := active.multiplier(Int8), view[int32](l.offsets.Row(0))
	for row := 0; row < src.Rows; row += step {
		rows := src.Slice(row, min(row+step, src.Rows), 0, src.Cols)
		bytes, at := view[int8](dst.Data[row*dst.Stride:]), first+row
		s.quantizer.activations(bytes, wordBytes*dst.Stride, rows, l.scales[at:], zeros[at:], mult.unsigned)
	}
	if l.spills != nil {
		l.setColumns(l.spills, first, dst, s)
	}
}

// offsetsFor returns each row's offset in a block of the inner dimension.
func (l *Left) offsetsFor(block int) []float32 {
	if l.prec == Int8 {
		return l.offsets.Row(0)
	}
	return l.offsets.Row(block)
}
