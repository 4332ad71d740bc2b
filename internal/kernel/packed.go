package kernel

import "slices"

// Panel is the number of outputs in the unit of work: packing and products
// start on multiples of it.
const Panel = 64

// blockWords is how much of the inner dimension a kernel takes at once. Such a
// block of a panel stays in the second-level cache, and its int8 sums cannot
// overflow.
const blockWords = 768

// Packed is the right operand W of a product: n rows (outputs) by k columns
// (inputs), like the weight of a PyTorch Linear. The zero value is ready for
// Reset. Once filled, it is safe for concurrent use.
type Packed struct {
	prec   Precision
	n, k   int
	coarse bool // see ResetCoarse

	// words is laid out as [strip][word of k][output in the strip], which is
	// the order in which the kernels read it.
	words []float32

	// For scaled weights only, each padded to whole panels.
	scales []float32 // for each output
	sums   Matrix    // for each block and output: in int8 the int32 sum of the weights, and in paired the extra terms
	spills [][]spill // what words lacks of int8 weights, for each strip and block
}

// Reset sizes p, reusing its storage. Its content is unspecified until every
// row is set.
func (p *Packed) Reset(prec Precision, n, k int) {
	if n < 0 || k < 1 {
		panic("kernel: packed matrix without inputs")
	}
	p.prec, p.n, p.k, p.coarse = prec, n, k, false
	padded := roundUp(n, Panel)
	p.words = resize(p.words, padded*prec.words(k))
	if prec.scaled() {
		p.scales = resize(p.scales, padded)
		p.sums = matrixIn(&p.sums.Data, ceilDiv(prec.words(k), blockWords), padded)
	}
	if prec == Int8 {
		lists := p.spillIndex(padded, 0)
		p.spills = slices.Grow(p.spills[:0], lists)[:lists]
	}
}

// ResetWeights is Reset for a matrix that will meet many rows, and so may take longer to pack.
func (p *Packed) ResetWeights(prec Precision, n, k int) {
	if prec == F32 && available(paired) && min(n, k) >= active.pairing.least {
		prec = paired
	}
	p.Reset(prec, n, k)
}

// ResetCoarse is Reset for Int8 weights that give up about half a bit, so that none of them spills.
func (p *Packed) ResetCoarse(n, k int) {
	p.Reset(Int8, n, k)
	p.coarse = true
}

// Precision returns the precision given to Reset.
func (p *Packed) Precision() Precision {
	if p.prec == paired {
		return F32
	}
	return p.prec
}

// Inputs returns k.
func (p *Packed) Inputs() int { return p.k }

// Steps returns the number of vector multiplications in a product with that many rows: a rough measure of its time that
// holds across CPUs and precisions.
func (p *Packed) Steps(rows int) int64 {
	return int64(rows) * int64(p.n) * int64(active.arithmetic(p.prec).words(p.k)) / int64(active.lanes)
}

// strip returns the strip that starts at output first: a row for each word of
// the inner dimension, and a column for each output, padding included.
func (p *Packed) strip(first int) Matrix {
	width, words := active.multiplier(p.prec).strip(), p.prec.words(p.k)
	return Matrix{p.words[first*words:], words, width, width}
}

// eachStrip visits the strips of count outputs from first. It passes the range
// of those outputs, counted from first, and their columns of the strip.
func (p *Packed) eachStrip(first, count int, visit func(from, to int, strip Matrix)) {
	if first < 0 || first%Panel != 0 || first+count > p.n {
		panic("kernel: rows must start on a panel and lie in the packed matrix")
	}
	width := active.multiplier(p.prec).strip()
	for from := 0; from < count; from += width {
		to, strip := min(from+width, count), p.strip(first+from)
		visit(from, to, strip.Slice(0, strip.Rows, 0, to-from))
	}
}

// SetRows stores w as the rows of W from first, a multiple of [Panel]. Calls on
// different panels may run concurrently.
func (p *Packed) SetRows(first int, w Matrix, s *Scratch) {
	w.willRead(w.Rows, p.k)
	p.eachStrip(first, w.Rows, func(from, to int, strip Matrix) {
		rows := w.Slice(from, to, 0, p.k)
		if p.prec == F32 {
			Transpose(strip, rows)
			return
		}
		words := matrixIn(&s.words, rows.Rows, strip.Rows)
		switch p.prec {
		case BF16:
			active.roundRows(words, rows)
		case paired:
			p.balanceRows(first+from, words, rows)
		default:
			p.quantizeRows(first+from, words, rows, s)
		}
		if active.multiplier(p.prec).spills != nil {
			p.spillStrip(first+from, words, s)
		}
		Transpose(strip, words)
	})
}

func (p *Packed) balanceRows(first int, words, rows Matrix) {
	for i := range rows.Rows {
		p.scales[first+i] = balance(words.Row(i), rows.Row(i), p.sums, first+i)
	}
}

func (p *Packed) quantizeRows(first int, words, rows Matrix, s *Scratch) {
	for i := range rows.Rows {
		row := words.Row(i)
		row[len(row)-1] = 0 // padding must add nothing to a sum
		var reach float32
		if p.coarse {
			reach = reachWithoutSpills(rows.Row(i))
		}
		p.scales[first+i] = s.quantizer.weights(view[int8](row), rows.Row(i), reach)
		for block := range p.sums.Rows {
			part := row[block*blockWords : min((block+1)*blockWords, len(row))]
			view[int32](p.sums.Row(block))[first+i] = active.sumBytes(part)
		}
	}
}

// SetColumns is SetRows for rows given transposed: wt is k by their number.
func (p *Packed) SetColumns(first int, wt Matrix, s *Scratch) {
	wt.willRead(p.k, wt.Cols)
	if p.prec == Int8 {
		rows := matrixIn(&s.edge, wt.Cols, p.k) // SetRows needs s.words
		Transpose(rows, wt)
		p.SetRows(first, rows, s)
		return
	}
	p.eachStrip(first, wt.Cols, func(from, to int, strip Matrix) {
		raceWrite(strip)
		columns := wt.Slice(0, p.k, from, to)
		switch p.prec {
		case F32:
			copyMatrix(strip, columns)
		case paired:
			rows := matrixIn(&s.words, columns.Cols, p.k)
			Transpose(rows, columns)
			p.balanceRows(first+from, rows, rows)
			Transpose(strip, rows)
		default:
			active.pairRows(strip, columns)
		}
	})
}

// Rows writes the rows of W from first, a multiple of [Panel], to dst as the
// float32 values that they stand for.
func (p *Packed) Rows(first int, dst Matrix, s *Scratch) {
	dst.willWrite(dst.Rows, p.k)
	p.eachStrip(first, dst.Rows, func(from, to int, strip Matrix) {
		rows := dst.Slice(from, to, 0, p.k)
		switch p.prec {
		case F32:
			Transpose(rows, strip)
		case paired:
			Transpose(rows, strip)
			for i := range rows.Rows {
				active.scale(rows.Row(i), rows.Row(i), p.scales[first+from+i])
			}
		case BF16:
			Transpose(rows, s.widen(strip).Slice(0, p.k, 0, strip.Cols))
		case Int8:
			words := matrixIn(&s.words, rows.Rows, strip.Rows)
			Transpose(words, strip)
			p.restoreSpills(first+from, words)
			for i := range rows.Rows {
				row, scale := rows.Row(i), p.scales[first+from+i]
				for j, q := range view[int8](words.Row(i))[:len(row)] {
					row[j] = scale * float32(q)
				}
			}
		}
	})
}

// widen returns part of a BF16 strip as F32, with the same stride.
func (s *Scratch) widen(strip Matrix) Matrix {
	wide := matrixIn(&s.words, 2*strip.Rows, strip.Stride)
	wide.Cols = strip.Cols
	active.widen(wide, strip)
	return wide
}
