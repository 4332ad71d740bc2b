package main

import "fmt"

// This file is int8 for x86 without VNNI. The kernels' sums start in 16 bits, and ../spill.go says why none overflows.

// x86Narrow has tiles of half the height, which leaves registers for the weights of two words.
var x86Narrow = arithmetic{
	quantised: true, unsigned: true, spills: "&spillsAVX2", rows: tileRows / 2,
	step: oneInstruction(addWord), group: addTwoWords, groupWords: 2,
}

// spillRoutines writes the routines for the spills, and the table of them. AVX-512 uses them too.
func (file *file) spillRoutines() {
	file.function(avx2, "splitWordsAVX2", "(dst, src Matrix, first int)", splitWords)
	file.function(avx2, "addSpillsAVX2", "(sums, columns Matrix, first int, spills []spill)", addSpills)
	file.declarations.WriteString("\nvar spillsAVX2 = spillRoutines{split: splitWordsAVX2, add: addSpillsAVX2}\n")
}

// pairSums multiplies unsigned bytes by signed ones, and adds neighbouring products in 16 bits.
func (f *function) pairSums(unsigned, signed vec) vec {
	v := f.vec()
	f.machine.(*x86).instruction("VPMADDUBSW", signed, unsigned, v)
	return v
}

// addHalves adds both halves of each lane of v to sum. It overwrites v.
func (f *function) addHalves(sum, v vec) {
	f.machine.(*x86).instruction("VPMADDWD", f.hoist(0x00010001), v, v)
	f.apply(addInt, sum, v)
}

func addWord(f *function, sum, a, w vec) {
	f.scope(func() { f.addHalves(sum, f.pairSums(a, w)) })
}

// addTwoWords widens once for both, which makes five instructions of six.
func addTwoWords(t *turn, word int) {
	vectors := len(t.sums[0])
	w0, w1 := t.weights(word, 0, vectors), t.weights(word+1, 0, vectors)
	for row, sums := range t.sums {
		t.scope(func() {
			a0, a1 := t.activations(row, word), t.activations(row, word+1)
			for j, sum := range sums {
				t.scope(func() {
					v := t.pairSums(a0, w0[j])
					t.machine.(*x86).instruction("VPADDW", t.pairSums(a1, w1[j]), v, v)
					t.addHalves(sum, v)
				})
			}
		})
	}
}

func splitWords(f *function) {
	dst, src := f.matrix("dst"), f.matrix("src")
	f.integer(add, dst.row, f.intFrom(f.arg("first")))
	f.repeat(f.intFrom(f.arg("src_Rows")), func() {
		from, count := f.copyOf(src.row), f.intFrom(f.arg("src_Cols"))
		var to [4]gpr
		for b := range to {
			to[b] = f.copyOf(dst.row)
			f.advance(dst)
		}
		f.integer(shiftRight, count, imm(log2(f.lanes)))
		f.repeat(count, func() {
			words, v := f.inRegister(vectorAt(from, 0)), f.vec()
			for b, row := range to {
				f.shiftLanes(v, words, -8*b)
				f.scope(func() { f.storeBytes(row, v) })
				f.integer(add, row, imm(f.lanes))
			}
			f.integer(add, from, imm(f.vectorBytes()))
		})
		f.advance(src)
	})
}

// addSpills zips a spill's four inputs into words, and then multiplies as a kernel does.
func addSpills(f *function) {
	sums, rows := f.matrix("sums"), f.intFrom(f.arg("sums_Cols"))
	f.scope(func() {
		columns, next := f.matrix("columns"), f.slice("spills")
		f.scope(func() { f.integer(add, columns.row, f.intFrom(f.arg("first"))) })
		rowOf := func(m cursor, field string) gpr {
			r := f.gpr()
			f.emit("MOVWQZX (%s)(%s), %s", field, next, r)
			f.integer(mul, r, m.stride)
			f.integer(add, r, m.row)
			return r
		}
		f.repeat(f.intFrom(f.arg("spills_len")), func() {
			to, weights := rowOf(sums, "spill_output"), f.spread(address{name: "spill_weights(" + string(next) + ")"})
			var inputs [4]gpr
			for i := range inputs {
				inputs[i] = rowOf(columns, fmt.Sprint("spill_inputs+", 2*i))
			}
			f.integer(add, next, "$spill__size")
			addSpill(f, to, inputs, weights, rows)
		})
	})
	f.emit("IMULQ %s, %s", f.arg("sums_Rows"), rows)
	f.integer(shiftRight, rows, imm(log2(f.vectorBytes())))
	f.repeat(rows, func() { unzipHalves(f, sums.row) })
}

func addSpill(f *function, to gpr, inputs [4]gpr, weights vec, rows gpr) {
	row := f.copyOf(imm(0))
	f.emit("PCALIGN $32")
	loop := f.here("rows")
	column := func(i int) vec { return f.inRegister(vec{memory: &address{base: inputs[i], index: row}}) }
	first, second := f.zip("BW", column(0), column(1)), f.zip("BW", column(2), column(3))
	for half := range 2 {
		f.scope(func() {
			for quarter, words := range f.zip("WD", first[half], second[half]) {
				offset := (2*half + quarter) * f.vectorBytes()
				f.scope(func() {
					sum := f.inRegister(vectorAt(to, offset))
					addWord(f, sum, words, weights)
					f.store(address{base: to, offset: offset}, sum)
				})
			}
		})
	}
	f.integer(add, to, imm(4*f.vectorBytes()))
	f.integer(add, row, imm(f.vectorBytes()))
	f.jumpIf(row, less, rows, loop)
}

// zip interleaves the low, and the high, units of a and b, within each 128 bits.
func (f *function) zip(units string, a, b vec) [2]vec {
	zipped := [2]vec{f.vec(), f.vec()}
	f.machine.(*x86).instruction("VPUNPCKL"+units, b, a, zipped[0])
	f.machine.(*x86).instruction("VPUNPCKH"+units, b, a, zipped[1])
	return zipped
}

// unzipHalves puts four vectors of sums in order, and moves on. Zipping left rows 0 to 15 in their low halves.
func unzipHalves(f *function, sums gpr) {
	const lowHalves, highHalves = 0x20, 0x31
	var v [4]vec
	for i := range v {
		v[i] = f.inRegister(vectorAt(sums, i*f.vectorBytes()))
	}
	joined := f.vec()
	for i, halves := range []int{lowHalves, lowHalves, highHalves, highHalves} {
		f.machine.(*x86).instruction("VPERM2I128", imm(halves), v[i%2*2+1], v[i%2*2], joined)
		f.store(address{base: sums, offset: i * f.vectorBytes()}, joined)
	}
	f.integer(add, sums, imm(4*f.vectorBytes()))
}
