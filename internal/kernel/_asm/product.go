package main

import (
	"cmp"
	"fmt"
	"slices"
)

const (
	tileRows    = 6
	tileColumns = 16 // every kernel's width is a multiple of this

	// wordsPerPrefetch is enough to fetch every line of the next weights in the course of eight tiles.
	wordsPerPrefetch = 128
)

// An arithmetic is one way to multiply words of activations by words of weights.
type arithmetic struct {
	quantised bool // the sums are int32, to be dequantised
	unsigned  bool // the activations have 128 added
	paired    bool // the sums are of scaled operands, and hold extra terms
	// tiles or spills, if set, names what starts the sums, which the kernels then carry on.
	tiles, spills string
	// rows is the height of a tile, a divisor of tileRows. Zero means tileRows.
	rows int
	// load fetches a word of activations. By default it is broadcast.
	load func(f *function, at address) vec
	// step adds the product of a and each of w to each of sums.
	step func(f *function, sums, w []vec, a vec)
	// group, if set, does the steps of groupWords words, from the given one of a turn, in fewer instructions.
	group      func(t *turn, word int)
	groupWords int
}

// continues reports whether the kernels start from the job's partial sums.
func (ar arithmetic) continues() bool { return ar.tiles != "" || ar.spills != "" }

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
	for _, v := range sums {
		f.clear(v)
	}
	f.repeat(f.intFrom(f.arg("words")), func() { ar.step(f, sums, slices.Repeat([]vec{a}, len(sums)), a) })
}

// multiplier writes a micro-kernel for each width, and the table of them.
func (file *file) multiplier(t target, kind string, ar arithmetic) {
	if ar.load == nil {
		ar.load = (*function).spread
	}
	ar.rows = cmp.Or(ar.rows, tileRows)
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
	if ar.spills != "" {
		other += ",\nspills: " + ar.spills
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
	sums       [][]vec
}

// multiply writes the kernel for tiles that are this many vectors wide.
func multiply(f *function, ar arithmetic, vectors int) {
	k := &kernel{function: f, arithmetic: ar, job: f.intFrom(f.arg("job")), row: f.copyOf(imm(0))}
	k.upcoming = f.gpr()
	f.scope(func() { k.rowAddress(k.upcoming, "w", f.intFrom(k.field("w+Matrix_Rows"))) })
	for range ar.rows {
		k.sums = append(k.sums, f.vecs(vectors))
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
func (k *kernel) rowEnds() []gpr {
	ends := make([]gpr, len(k.sums))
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
		for i := 1; i < len(ends); i++ {
			k.integer(move, ends[i], ends[i-1])
			k.integer(add, ends[i], stride)
			k.integer(minimum, ends[i], last)
		}
	})
	return ends
}

// start clears a tile's sums, or loads those that another routine has begun.
func (k *kernel) start() {
	partial := k.gpr()
	if k.arithmetic.continues() {
		k.rowAddress(partial, "partial", k.row)
	}
	for i, sums := range k.sums {
		for j, v := range sums {
			if k.arithmetic.continues() {
				k.load(v, address{base: partial, offset: 4*i*k.strip + j*k.vectorBytes()})
			} else {
				k.clear(v)
			}
		}
	}
}

// accumulate sums one tile over the inner dimension.
func (k *kernel) accumulate() {
	k.scope(k.start)
	t := &turn{kernel: k, ends: k.rowEnds(), index: k.copyOf(imm(0))}
	k.scope(func() { k.integer(sub, t.index, k.bytesFrom(k.field("a+Matrix_Cols"))) })
	t.w = k.intFrom(k.field("w"))

	group, size := k.arithmetic.group, k.arithmetic.groupWords
	if group == nil {
		group, size = (*turn).step, 1
	}
	words := max(k.unroll, size)
	k.scope(func() {
		prefetches := (words*k.strip + wordsPerPrefetch - 1) / wordsPerPrefetch
		ahead := k.intFrom(k.field("ahead"))
		k.integer(mul, ahead, imm(words*len(k.sums)/tileRows/prefetches))
		t.loop(words, func() {
			for range prefetches {
				k.prefetch(k.upcoming)
				k.integer(add, k.upcoming, ahead)
			}
			for word := 0; word < words; word += size {
				k.scope(func() { group(t, word) })
			}
		})
	})
	if words > 1 {
		t.loop(1, func() { t.step(0) })
	}
}

// A turn locates the operands of one turn of a kernel's inner loop.
type turn struct {
	*kernel
	ends  []gpr // of the tile's rows of activations
	index gpr   // counts bytes up to 0
	w     gpr
}

// loop emits body, which takes count words, to be run while as many remain.
func (t *turn) loop(count int, body func()) {
	t.unless(t.index, greater, imm(-4*count), func() {
		t.emit("PCALIGN $32")
		loop := t.here("words")
		body()
		t.integer(add, t.w, imm(4*count*t.strip))
		t.integer(add, t.index, imm(4*count))
		t.jumpIf(t.index, notGreater, imm(-4*count), loop)
	})
}

// activations loads a word of one of the tile's rows.
func (t *turn) activations(row, word int) vec {
	return t.arithmetic.load(t.function, address{base: t.ends[row], index: t.index, offset: 4 * word})
}

// weights loads a word for each output, in the tile's vectors from first up to end.
func (t *turn) weights(word, first, end int) (w []vec) {
	for j := first; j < end; j++ {
		w = append(w, t.inRegister(vectorAt(t.w, 4*word*t.strip+j*t.vectorBytes())))
	}
	return w
}

// step adds the products of one word.
func (t *turn) step(word int) {
	w := t.weights(word, 0, len(t.sums[0]))
	for row, sums := range t.sums {
		t.scope(func() { t.arithmetic.step(t.function, sums, w, t.activations(row, word)) })
	}
}

// finish stores the tile's rows, then jumps to tile, or to done after the last row.
func (k *kernel) finish(tile, done string) {
	c, addend := k.gpr(), k.gpr()
	k.rowAddress(c, "c", k.row)
	k.rowAddress(addend, "add", k.row) // nil if absent, because its stride is then 0
	for _, sums := range k.sums {
		k.scope(func() {
			if k.arithmetic.quantised || k.arithmetic.paired {
				k.scope(func() { k.unscale(sums) })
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

// unscale turns one row's sums into the products that they stand for.
func (k *kernel) unscale(sums []vec) {
	at := k.copyOf(k.row)
	k.integer(shiftLeft, at, imm(2))
	offset := k.spread(address{base: k.intFrom(k.field("rowOffsets")), index: at})
	scale := k.spread(address{base: k.intFrom(k.field("rowScales")), index: at})
	colSums := k.intFrom(k.field("colSums"))
	for j, v := range sums {
		colSum := vectorAt(colSums, j*k.vectorBytes())
		if k.arithmetic.quantised {
			k.scope(func() { k.apply(subInt, v, k.result(mulInt, offset, colSum)) })
			k.unary(toFloat, v, v)
		} else {
			k.scope(func() { k.apply(sub, v, k.result(add, offset, colSum)) })
		}
		k.apply(mul, v, scale)
	}
	k.applyRow(mul, sums, k.intFrom(k.field("colScales")))
}
