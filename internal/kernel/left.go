package kernel

// Left is the left operand A of a product, m rows by k, in the form that a
// [Packed] of the same precision needs. The zero value is ready for Reset.
type Left struct {
	prec    Precision
	source  Matrix
	words   Matrix // what the kernels read: source itself, or a view of storage
	storage []float32

	// Int8 only, for each row.
	scales []float32
	zeros  []float32 // int32 values that stand for 0

	columns Matrix // words, transposed, where the weights have spills
}

// ConvertRows is the number of rows at whose multiples it is fastest to split the calls of [Left.Convert].
const ConvertRows = lineWords

// Reset makes l stand for a, reusing its storage. If [Left.NeedsConvert], every
// row must be converted before a product reads it; otherwise l aliases a.
func (l *Left) Reset(prec Precision, a Matrix) {
	a.mustBe(a.Rows, a.Cols)
	if a.Rows > 1 && a.Stride < a.Cols {
		panic("kernel: the rows of a left operand overlap")
	}
	l.prec, l.source, l.words = prec, a, a
	if !l.NeedsConvert() {
		return
	}
	words := prec.words(a.Cols)
	l.words = matrixIn(&l.storage, a.Rows, roundUp(words, lineWords))
	l.words.Cols = words
	if prec == Int8 {
		l.scales = resize(l.scales, a.Rows)
		l.zeros = resize(l.zeros, a.Rows)
	}
	if active.multiplier(prec).spills != nil {
		l.columns = matrixIn(&l.columns.Data, words, roundUp(a.Rows+spillPadding, lineWords))
	}
}

// NeedsConvert reports whether Convert has anything to do.
func (l *Left) NeedsConvert() bool { return active.arithmetic(l.prec) != F32 }

// Convert rounds or quantises rows row0 to row1 of the matrix given to Reset.
// Calls on different rows may run concurrently.
func (l *Left) Convert(row0, row1 int) {
	src := l.source.Slice(row0, row1, 0, l.source.Cols)
	if !l.NeedsConvert() || src.empty() {
		return
	}
	dst := l.words.Slice(row0, row1, 0, l.words.Cols)
	raceRead(src)
	raceWrite(dst)
	if l.prec == BF16 {
		active.roundRows(dst, src)
		return
	}
	unsigned, zeros := active.multiplier(Int8).unsigned, view[int32](l.zeros)
	for i := range src.Rows {
		l.scales[row0+i], zeros[row0+i] = quantizeActivations(view[int8](dst.Row(i)), src.Row(i), unsigned)
	}
	if active.multiplier(Int8).spills != nil {
		Transpose(l.columns.Slice(0, dst.Cols, row0, row1), dst)
	}
}
