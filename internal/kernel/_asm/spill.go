package main

// This file is int8 for x86 without VNNI. The kernels' sums start in 16 bits, and ../spill.go says why none overflows.

// spilling writes the multiplier, and the routine for the weights that are kept from it.
func (file *file) spilling(t target) {
	ar := arithmetic{
		quantised: true, unsigned: true, spills: "addSpills" + t.name,
		rows: tileRows / 2, // leaves registers for the weights of two words
		step: oneInstruction(addWord), group: addTwoWords, groupWords: 2,
	}
	file.function(t, ar.spills, "(sums, columns Matrix, spills []spill)", addSpills)
	file.multiplier(t, "Int8", ar)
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

// addSpills is a spillAdder.
func addSpills(f *function) {
	sums, columns, next := f.matrix("sums"), f.matrix("columns"), f.slice("spills")
	length := f.bytesFrom(f.arg("sums_Cols"))
	f.repeat(f.intFrom(f.arg("spills_len")), func() {
		to, from := f.gpr(), f.gpr()
		f.emit("MOVBQZX spill_output(%s), %s", next, to)
		f.integer(mul, to, sums.stride)
		f.integer(add, to, sums.row)
		f.emit("MOVWQZX spill_bit(%s), %s", next, from)
		f.integer(shiftRight, from, imm(log2(32)))
		f.integer(mul, from, columns.stride)
		f.integer(add, from, columns.row)

		// A spill is one word, with its bit lowest and its weight highest. The weight goes back to its place in a word.
		weights := f.spread(address{base: next})
		place := f.result(and, weights, f.hoist(31))
		f.shiftLanes(weights, weights, -24)
		f.machine.(*x86).instruction("VPSLLVD", place, weights, weights)
		f.integer(add, next, "$spill__size")

		left := f.copyOf(length)
		for _, vectors := range []int{6, 1} {
			bytes := imm(vectors * f.vectorBytes())
			f.unless(left, less, bytes, func() {
				loop := f.here("vectors")
				for i := range vectors {
					f.scope(func() {
						sum := f.inRegister(vectorAt(to, i*f.vectorBytes()))
						addWord(f, sum, f.inRegister(vectorAt(from, i*f.vectorBytes())), weights)
						f.store(address{base: to, offset: i * f.vectorBytes()}, sum)
					})
				}
				f.integer(add, from, bytes)
				f.integer(add, to, bytes)
				f.integer(sub, left, bytes)
				f.jumpIf(left, notLess, bytes, loop)
			})
		}
	})
}
