package kernel

// Without VNNI, x86 multiplies bytes fastest if it may add four products in 16 bits: two neighbours in a word, and the
// same two in the next word. An activation is at most 255, so that is safe if the positive weights among the four sum
// to at most 128, and the negative ones to at least -128. In trained models, about one such four in eight breaks the rule.
//
// Packing therefore takes the largest weights out of those, as spills, and a sparse product of the spills starts
// the sums. Nothing is rounded, so the integers are those of every other path.
const narrowLimit = 128

const wordBits = 8 * wordBytes

// A spill is a weight that was taken out of a block of a strip.
type spill struct {
	bit    uint16 // where the weight starts in its output's row of the block
	output uint8  // within the strip
	weight int8
}

// A spillAdder adds, for each of one or more spills, its products with the activations in columns to its output's row
// of sums. The rows are whole vectors long.
type spillAdder func(sums, columns Matrix, spills []spill)

// spillPadding is how far past the last row of activations the spills may be multiplied: to whole tiles and vectors.
const spillPadding = TileRows + lineWords

// spillIndex locates the spills of the strip that starts at output first, and the block that starts at a word.
func (p *Packed) spillIndex(first, word int) int {
	return first/active.multiplier(Int8).strip()*p.sums.Rows + word/blockWords
}

// spillStrip takes the spills out of the strip that starts at output first, if the path needs that.
func (p *Packed) spillStrip(first int, strip Matrix, s *Scratch) {
	if active.multiplier(Int8).spills == nil {
		return
	}
	for k0 := 0; k0 < strip.Rows; k0 += blockWords {
		s.spills = takeSpills(s.spills[:0], strip.Slice(k0, min(k0+blockWords, strip.Rows), 0, strip.Cols))
		list := &p.spills[p.spillIndex(first, k0)]
		*list = append((*list)[:0], s.spills...)
	}
}

// zeroWords pairs with an odd last word. No spill comes out of it, so it is never written.
var zeroWords [Panel]int32

// takeSpills goes through the words in order, so that a product reads the activations in order too.
func takeSpills(spills []spill, block Matrix) []spill {
	for word := 0; word < block.Rows; word += 2 {
		even, odd := view[int32](block.Row(word)), zeroWords[:]
		if word+1 < block.Rows {
			odd = view[int32](block.Row(word + 1))
		}
		for output := range even {
			if fitsNarrowSums(even[output], odd[output]) {
				continue
			}
			for _, lane := range [2]int{0, 16} {
				spills = spillFour(spills, &even[output], &odd[output], word*wordBits+lane, output)
			}
		}
	}
	return spills
}

// fitsNarrowSums tests the rule on all eight weights of two words at once.
func fitsNarrowSums(even, odd int32) bool {
	const ones, lowBytes = 0x0101010101010101, 0x00ff00ff00ff00ff
	bytes := uint64(even)<<32 | uint64(uint32(odd))
	signs := bytes >> 7 & ones
	negative := signs * 0xff
	overflows := func(sizes uint64) uint32 {
		pairs := sizes&lowBytes + sizes>>8&lowBytes
		return (uint32(pairs) + uint32(pairs>>32) + 0x00010001*(0x7fff-narrowLimit)) & 0x80008000
	}
	return overflows(bytes&^negative)|overflows(^bytes&negative+signs) == 0
}

// spillFour takes out the largest of the four weights that start at a bit of two words, until the rest keep the rule.
func spillFour(spills []spill, even, odd *int32, bit, output int) []spill {
	shift := bit % wordBits
	for {
		positive, negative, highest, lowest := 0, 0, 0, 0
		for i, bits := range [4]int32{*even, *even >> 8, *odd, *odd >> 8} {
			weight := int(int8(bits >> shift))
			positive += max(weight, 0)
			negative += min(weight, 0)
			highest = max(highest, weight<<2|i)
			lowest = min(lowest, weight<<2|i)
		}
		chosen := highest
		if positive <= narrowLimit {
			if negative >= -narrowLimit {
				return spills
			}
			chosen = lowest
		}
		word, offset := even, chosen&1*8
		if chosen&2 != 0 {
			word, offset = odd, offset+wordBits
		}
		*word &^= 0xff << (shift + offset%wordBits)
		spills = append(spills, spill{uint16(bit + offset), uint8(output), int8(chosen >> 2)})
	}
}

// restoreSpills puts the spills back into rows of words, which are those of the strip that starts at output first.
func (p *Packed) restoreSpills(first int, rows Matrix) {
	for k0 := 0; k0 < rows.Cols; k0 += blockWords {
		for _, s := range p.spills[p.spillIndex(first, k0)] {
			if int(s.output) < rows.Rows {
				view[int8](rows.Row(int(s.output))[k0:])[s.bit/8] = s.weight
			}
		}
	}
}

// sumSpills starts the job's sums with the products of its spills. columns starts at the job's first row and word. The
// sums are made transposed, so that a vector holds one output for many rows.
func (s *Scratch) sumSpills(add spillAdder, spills []spill, columns Matrix) {
	job := &s.job
	rows := roundUp(roundUp(job.a.Rows, TileRows), active.lanes)
	sums := matrixIn(&s.words, job.w.Stride, rows)
	clear(sums.Data)
	if len(spills) > 0 {
		add(sums, columns.Slice(0, columns.Rows, 0, rows), spills)
	}
	job.partial = matrixIn(&s.partial, rows, sums.Rows)
	Transpose(job.partial, sums)
}
