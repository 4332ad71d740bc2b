package kernel

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// Without VNNI, x86 multiplies bytes fastest if it may add four products in 16 bits: two neighbours in a word, and the
// same two in the next word. An activation is at most 255, so that is safe if the positive weights among the four sum
// to at most 128, and the negative ones to at least -128. In trained models, about one such four in nine breaks the rule.
//
// Packing therefore takes the excess off the largest of those weights, and a sparse product of these spills starts the
// sums. Nothing is rounded, so the integers are those of every other path.
const (
	narrowLimit  = 128
	largestSpill = narrowLimit / 2 // that product adds pairs in 16 bits too
)

// A spill holds up to four parts of one output's weights.
type spill struct {
	weights [wordBytes]int8
	inputs  [wordBytes]uint16 // within the block
	output  uint16            // within the strip
}

// spillRoutines work on activations that are transposed: a row of bytes for each input.
type spillRoutines struct {
	// split writes byte b of each word in row i of src to row 4i+b of dst, from byte first on. src has columns in eights.
	split func(dst, src Matrix, first int)
	// add adds the products of one or more spills with columns, from byte first on, to their outputs' rows of sums.
	// Those start as zeros, and their length is a multiple of spillRows.
	add func(sums, columns Matrix, first int, spills []spill)
}

// spillRows is how many rows of activations meet a spill at once.
const spillRows = 32

// spilling returns the routines for p's spills, or nil if it can have none.
func (p *Packed) spilling() *spillRoutines {
	if p.coarse {
		return nil
	}
	return active.multiplier(p.prec).spills
}

// reachWithoutSpills returns the least value for 127 to stand for, if a row of weights is to keep the rule by itself.
func reachWithoutSpills(row []float32) float32 {
	const roundingUp = 4 * 0.5
	var heaviest float32
	for start := 0; start < len(row); start += len(twoWords{}) {
		var positive, negative [2]float32
		for i, w := range row[start:min(start+len(twoWords{}), len(row))] {
			four := i % wordBytes / 2
			positive[four] += max(w, 0)
			negative[four] -= min(w, 0)
		}
		heaviest = max(heaviest, positive[0], positive[1], negative[0], negative[1])
	}
	return heaviest * (127 / (narrowLimit - roundingUp))
}

// noSpills starts every tile's sums at zero.
var noSpills = Matrix{Data: make([]float32, TileRows*Panel)}

// spillIndex locates the spills of the strip that starts at output first, and the block that starts at a word.
func (p *Packed) spillIndex(first, word int) int {
	return first/active.multiplier(Int8).strip()*p.sums.Rows + word/blockWords
}

// spillStrip takes the spills out of rows of words, which are those of the strip that starts at output first.
func (p *Packed) spillStrip(first int, rows Matrix, s *Scratch) {
	for k0 := 0; k0 < rows.Cols; k0 += blockWords {
		s.spills = s.spills[:0]
		for output := range rows.Rows {
			weights := view[int8](rows.Row(output)[k0:min(k0+blockWords, rows.Cols)])
			s.spills = takeSpills(s.spills, weights, output)
		}
		list := &p.spills[p.spillIndex(first, k0)]
		*list = append((*list)[:0], s.spills...)
	}
}

// restoreSpills undoes spillStrip, for the strip's first rows.
func (p *Packed) restoreSpills(first int, rows Matrix) {
	for k0 := 0; k0 < rows.Cols; k0 += blockWords {
		for _, s := range p.spills[p.spillIndex(first, k0)] {
			if int(s.output) >= rows.Rows {
				break
			}
			weights := view[int8](rows.Row(int(s.output))[k0:])
			for i, input := range s.inputs {
				weights[input] += s.weights[i]
			}
		}
	}
}

// twoWords holds two fours of weights, which start at bytes 0 and 2.
type twoWords [2 * wordBytes]int8

// takeSpills makes one output's weights keep the rule, and appends what it takes from them.
func takeSpills(spills []spill, weights []int8, output int) []spill {
	parts := 0
	for start := 0; start < len(weights); start += len(twoWords{}) {
		var words twoWords
		if len(weights)-start >= len(words) {
			words = twoWords(weights[start:])
		} else {
			copy(words[:], weights[start:])
		}
		for broken := words.broken(); broken != 0; broken = words.broken() {
			at, part := words.excess(broken)
			words[at] -= part
			weights[start+at] -= part
			if parts%wordBytes == 0 {
				spills = append(spills, spill{output: uint16(output)})
			}
			last := &spills[len(spills)-1]
			last.weights[parts%wordBytes], last.inputs[parts%wordBytes] = part, uint16(start+at)
			parts++
		}
	}
	return spills
}

// broken tests the rule on all eight weights at once. Bits 0 and 16 of the result stand for the positive weights of the
// two fours, and bits 1 and 17 for the negative ones.
func (w *twoWords) broken() uint32 {
	const ones, lowBytes, eachHalf = 0x0101010101010101, 0x00ff00ff00ff00ff, 0x00010001
	bytes := binary.LittleEndian.Uint64((*[len(w)]byte)(unsafe.Pointer(w))[:])
	signs := bytes >> 7 & ones
	negative := signs * 0xff
	overflows := func(sizes uint64) uint32 {
		pairs := sizes&lowBytes + sizes>>8&lowBytes
		return (uint32(pairs) + uint32(pairs>>32) + eachHalf*(0x7fff-narrowLimit)) >> 15 & eachHalf
	}
	return overflows(bytes&^negative) | overflows(^bytes&negative+signs)<<1
}

// excess returns the largest weight in the first broken sum, and the part of it to spill.
func (w *twoWords) excess(broken uint32) (at int, part int8) {
	bit := bits.TrailingZeros32(broken)
	first, sign := bit/16*2, 1-bit%2*2
	sum, largest := 0, 0
	for _, i := range [...]int{first, first + 1, first + wordBytes, first + wordBytes + 1} {
		size := sign * int(w[i])
		sum += max(size, 0)
		largest = max(largest, size*len(w)+i)
	}
	return largest % len(w), int8(sign * min(sum-narrowLimit, largest/len(w), largestSpill))
}

// setColumns transposes rows of quantised activations, which start at row first.
func (l *Left) setColumns(r *spillRoutines, first int, rows Matrix, s *Scratch) {
	words := matrixIn(&s.words, rows.Cols, rows.Rows)
	Transpose(words, rows)
	whole := rows.Rows &^ 7
	if whole > 0 {
		r.split(l.columns, words.Slice(0, words.Rows, 0, whole), first)
	}
	columns, stride := view[int8](l.columns.Data), wordBytes*l.columns.Stride
	for i := whole; i < rows.Rows; i++ {
		for input, q := range view[int8](rows.Row(i)) {
			columns[input*stride+first+i] = q
		}
	}
}

// sumSpills starts the job's sums with the products of its spills. columns starts at the job's first input, and the job
// at row first. The sums are made transposed, so that a vector holds one output for many rows.
func (s *Scratch) sumSpills(r *spillRoutines, spills []spill, columns Matrix, first int) {
	job := &s.job
	rows := roundUp(job.a.Rows, TileRows)
	sums := matrixIn(&s.words, job.w.Stride, roundUp(rows, spillRows))
	clear(sums.Data)
	if len(spills) > 0 {
		r.add(sums, columns, first, spills)
	}
	job.partial = matrixIn(&s.partial, roundUp(rows, 4), sums.Rows) // Transpose is fastest in fours
	Transpose(job.partial, sums.Slice(0, sums.Rows, 0, job.partial.Rows))
}
