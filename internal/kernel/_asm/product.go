package main

import (
	"fmt"
	"slices"
)

const (
	tileRows    = 6
	tileColumns = 16 // every kernel's width is a multiple of this
)

// An arithmetic is one way to multiply words of activations by words of weights.
type arithmetic struct {
	quantised bool // the sums are int32, to be dequantised
	unsigned  bool // the activations have 128 added
	// reloads is set where step has no registers to spare for the weights, and takes them in memory.
	reloads bool
	// tiles, if set, names the routine that starts the sums, which the kernels then carry on.
	tiles string
	// load fetches a word of activations. By default it is broadcast.
	load func(f *function, at address) vec
	// step adds the product of a and each of w to each of sums.
	step func(f *function, sums, w []vec, a vec)
}

// oneInstruction is the step where an instruction does it all.
func oneInstruction(instruction func(f *function, sum, a, w vec)) func(*function, []vec, []vec, vec) {
	return func(f *function, sums, w []vec, a vec) {
		for j, sum := range sums {
			instruction(f, sum, a, w[j])
		}
	}
}

// peak writes a loop that does the arithmetic for one word of the widest tile
// in each turn, and nothing else.
func peak(f *function, ar arithmetic) {
	sums, a := f.vecs(tileRows*f.strip/f.lanes), f.zeros()
	w := a
	if ar.reloads {
		w = f.constant(0)
	}
	for _, v := range sums {
		f.clear(v)
	}
	f.repeat(f.intFrom(f.arg("words")), func() { ar.step(f, sums, slices.Repeat([]vec{w}, len(sums)), a) })
}

// multiplier writes a micro-kernel for each width, and the table of them.
func (file *file) multiplier(t target, kind string, ar arithmetic) {
	if ar.load == nil {
		ar.load = (*function).spread
	}
	kernels := ""
	for width := tileColumns; width <= t.strip; width += tileColumns {
		name := fmt.Sprintf("multiply%s%sx%d", kind, t.name, width)
		file.function(t, name, "(job *stripJob)", func(f *function) { multiply(f, ar, width/t.lanes) })
		kernels += name + ","
	}
	other := "tiles: " + ar.tiles
	if ar.tiles == "" {
		other = "peak: peak" + kind + t.name
		file.function(t, "peak"+kind+t.name, "(words int)", func(f *function) { peak(f, ar) })
	}
	fmt.Fprintf(&file.declarations, "\nvar multiplier%s%s = multiplier{\nkernels: []func(*stripJob){%s},\n%s,\nunsigned: %t,\n}\n",
		kind, t.name, kernels, other, ar.unsigned)
}

// A kernel is a micro-kernel being written.
type kernel struct {
	*function
	arithmetic arithmetic
	job        gpr
	row        gpr // the next row to be stored
	upcoming   gpr // the weights being prefetched
	sums       [tileRows][]vec
}

// multiply writes the kernel for tiles that are this many vectors wide.
func multiply(f *function, ar arithmetic, vectors int) {
	k := &kernel{function: f, arithmetic: ar, job: f.intFrom(f.arg("job")), row: f.copyOf(imm(0))}
	k.upcoming = f.gpr()
	f.scope(func() { k.rowAddress(k.upcoming, "w", f.intFrom(k.field("w+Matrix_Rows"))) })
	for i := range k.sums {
		k.sums[i] = f.vecs(vectors)
	}
	tile, done := f.here("tile"), f.newLabel("done")
	f.scope(k.accumulate)
	k.finish(tile, done)
	f.place(done)
}

// field returns the operand for a field of the job.
func (k *kernel) field(name string) string { return fmt.Sprintf("(stripJob_%s)(%s)", name, k.job) }

// rowAddress points dst at a row of one of the job's matrices.
func (k *kernel) rowAddress(dst gpr, matrix string, row gpr) {
	k.scope(func() {
		offset := k.bytesFrom(k.field(matrix + "+Matrix_Stride"))
		k.integer(mul, offset, row)
		k.loadInt(dst, k.field(matrix))
		k.integer(add, dst, offset)
	})
}

// rowEnds returns the end of each of the tile's rows of a. Rows past the last
// repeat it, so a short tile reads nothing that it shouldn't.
func (k *kernel) rowEnds() (ends [tileRows]gpr) {
	for i := range ends {
		ends[i] = k.gpr()
	}
	k.scope(func() {
		last := k.intFrom(k.field("a+Matrix_Rows"))
		k.integer(sub, last, imm(1))
		k.rowAddress(last, "a", last)
		k.rowAddress(ends[0], "a", k.row)
		stride, length := k.bytesFrom(k.field("a+Matrix_Stride")), k.bytesFrom(k.field("a+Matrix_Cols"))
		k.integer(add, last, length)
		k.integer(add, ends[0], length)
		for i := 1; i < tileRows; i++ {
			k.integer(move, ends[i], ends[i-1])
			k.integer(add, ends[i], stride)
			k.integer(minimum, ends[i], last)
		}
	})
	return ends
}

// start clears a tile's sums, or loads those that AMX has begun.
func (k *kernel) start() {
	partial := k.gpr()
	if k.arithmetic.tiles != "" {
		k.rowAddress(partial, "partial", k.row)
	}
	for i, sums := range k.sums {
		for j, v := range sums {
			if k.arithmetic.tiles == "" {
				k.clear(v)
			} else {
				k.load(v, address{base: partial, offset: 4*i*k.strip + j*k.vectorBytes()})
			}
		}
	}
}

// accumulate sums one tile over the inner dimension.
func (k *kernel) accumulate() {
	k.scope(k.start)
	ends := k.rowEnds()
	index := k.copyOf(imm(0)) // counts bytes up to 0
	k.scope(func() { k.integer(sub, index, k.bytesFrom(k.field("a+Matrix_Cols"))) })
	w, ahead := k.intFrom(k.field("w")), k.intFrom(k.field("ahead"))
	k.integer(mul, ahead, imm(k.unroll))
	k.scope(func() { k.words(k.unroll, ends, index, w, ahead) })
	if k.unroll > 1 {
		k.words(1, ends, index, w, "")
	}
}

// words emits a loop that takes count words in a turn, while as many remain.
func (k *kernel) words(count int, ends [tileRows]gpr, index, w, ahead gpr) {
	k.unless(index, greater, imm(-4*count), func() {
		k.emit("PCALIGN $32")
		loop := k.here("words")
		if ahead != "" {
			k.prefetch(k.upcoming)
			k.integer(add, k.upcoming, ahead)
		}
		for word := range count {
			k.scope(func() {
				weights := make([]vec, len(k.sums[0]))
				for j := range weights {
					weights[j] = vectorAt(w, 4*word*k.strip+j*k.vectorBytes())
					if !k.arithmetic.reloads {
						weights[j] = k.inRegister(weights[j])
					}
				}
				for i, sums := range k.sums {
					at := address{base: ends[i], index: index, offset: 4 * word}
					k.scope(func() { k.arithmetic.step(k.function, sums, weights, k.arithmetic.load(k.function, at)) })
				}
			})
		}
		k.integer(add, w, imm(4*count*k.strip))
		k.integer(add, index, imm(4*count))
		k.jumpIf(index, notGreater, imm(-4*count), loop)
	})
}

// finish stores the tile's rows, then jumps to tile, or to done after the last row.
func (k *kernel) finish(tile, done string) {
	c, addend := k.gpr(), k.gpr()
	k.rowAddress(c, "c", k.row)
	k.rowAddress(addend, "add", k.row) // nil if absent, because its stride is then 0
	for _, sums := range k.sums {
		k.scope(func() {
			if k.arithmetic.quantised {
				k.scope(func() { k.dequantise(sums) })
			}
			k.applyRow(add, sums, k.intFrom(k.field("bias")))
			k.unless(addend, equal, imm(0), func() {
				k.applyRow(add, sums, addend)
				k.integer(add, addend, k.bytesFrom(k.field("add+Matrix_Stride")))
			})
			for j, v := range sums {
				k.store(address{base: c, offset: j * k.vectorBytes()}, v)
			}
			k.integer(add, c, k.bytesFrom(k.field("c+Matrix_Stride")))
			k.integer(add, k.row, imm(1))
			k.jumpIf(k.row, equal, k.intFrom(k.field("c+Matrix_Rows")), done)
		})
	}
	k.emit("JMP %s", tile)
}

func (k *kernel) applyRow(o op, sums []vec, row gpr) {
	for j, v := range sums {
		k.apply(o, v, vectorAt(row, j*k.vectorBytes()))
	}
}

// dequantise turns one row's integer sums into the products that they stand for.
func (k *kernel) dequantise(sums []vec) {
	offset := k.copyOf(k.row)
	k.integer(shiftLeft, offset, imm(2))
	zero := k.spread(address{base: k.intFrom(k.field("rowZeros")), index: offset})
	scale := k.spread(address{base: k.intFrom(k.field("rowScales")), index: offset})
	colSums := k.intFrom(k.field("colSums"))
	for j, v := range sums {
		k.scope(func() { k.apply(subInt, v, k.result(mulInt, zero, vectorAt(colSums, j*k.vectorBytes()))) })
		k.unary(toFloat, v, v)
		k.apply(mul, v, scale)
	}
	k.applyRow(mul, sums, k.intFrom(k.field("colScales")))
}
