package main

import (
	"fmt"
	"math/bits"
)

// transpose moves blocks of a vector's worth of rows by four columns. The loads
// put row 4q+i in quad q of vector i, so two rounds of zips finish the job.
func transpose(f *function) {
	dst, src := f.matrix("dst"), f.matrix("src")
	blockStride, blocks := f.copyOf(src.stride), f.intFrom(f.arg("src_Rows"))
	f.integer(mul, blockStride, imm(f.lanes))
	f.integer(shiftRight, blocks, imm(log2(f.lanes)))
	f.repeat(blocks, func() {
		from, to, quads := f.copyOf(src.row), f.copyOf(dst.row), f.intFrom(f.arg("src_Cols"))
		f.integer(shiftRight, quads, imm(2))
		f.repeat(quads, func() {
			v, row := f.vecs(4), f.copyOf(from)
			for i := range f.lanes {
				f.loadQuad(v[i%4], i/4, row)
				f.integer(add, row, src.stride)
			}
			for range 2 {
				v = []vec{f.result(zipLow, v[0], v[2]), f.result(zipHigh, v[0], v[2]), f.result(zipLow, v[1], v[3]), f.result(zipHigh, v[1], v[3])}
			}
			for _, column := range v {
				f.store(address{base: to}, column)
				f.integer(add, to, dst.stride)
			}
			f.integer(add, from, imm(16))
		})
		f.integer(add, src.row, blockStride)
		f.integer(add, dst.row, imm(f.vectorBytes()))
	})
}

func log2(n int) int { return bits.TrailingZeros(uint(n)) }

// pairOfRows returns cursors to the even and the odd rows of a matrix argument.
func (f *function) pairOfRows(name string) (even, odd cursor) {
	even = f.matrix(name)
	odd = cursor{f.copyOf(even.row), even.stride}
	f.advance(odd)
	f.integer(shiftLeft, even.stride, imm(1))
	return even, odd
}

func widen(f *function) {
	src := f.matrix("src")
	even, odd := f.pairOfRows("dst")
	f.eachRow("src", []cursor{src, even, odd}, func() {
		f.eachVector(func() {
			pairs := f.read(src.row)
			f.write(odd.row, f.result(and, pairs, f.constant(0xffff0000)))
			f.shiftLanes(pairs, pairs, 16)
			f.write(even.row, pairs)
		})
	})
}

func bounds(f *function) {
	ranges, src := f.slice("ranges"), f.matrix("src")
	f.eachRow("src", []cursor{src, {ranges, "$rowRange__size"}}, func() {
		lo, hi, poison := f.zeros(), f.zeros(), f.zeros()
		f.eachVector(func() {
			v := f.read(src.row)
			f.apply(minimum, lo, v)
			f.apply(maximum, hi, v)
			f.apply(or, poison, f.result(sub, v, v)) // NaN unless v is finite
		})
		f.reduce(minimum, lo)
		f.reduce(maximum, hi)
		f.reduce(or, poison)
		f.apply(add, hi, poison)
		f.storeFirst(fmt.Sprintf("rowRange_lo(%s)", ranges), lo)
		f.storeFirst(fmt.Sprintf("rowRange_hi(%s)", ranges), hi)
	})
}

func quantize(f *function) {
	dst := cursor{f.slice("dst"), f.intFrom(f.arg("stride"))}
	src, grids := f.matrix("src"), f.slice("grids")
	f.repeat(f.intFrom(f.arg("src_Rows")), func() {
		field := func(name string) vec { return f.spread(address{name: fmt.Sprintf("grid_%s(%s)", name, grids)}) }
		inverse, limit, zero := field("inverse"), field("limit"), field("zero")
		to, from := f.copyOf(dst.row), f.copyOf(src.row)
		f.repeat(f.steps("src_Cols", f.lanes), func() {
			v := f.result(mul, inverse, vectorAt(from, 0))
			f.apply(minimum, v, limit)
			f.unary(toInt, v, v)
			f.apply(addInt, v, zero)
			f.storeBytes(to, v)
			f.integer(add, from, imm(f.vectorBytes()))
			f.integer(add, to, imm(f.lanes))
		})
		f.advance(dst, src, cursor{grids, "$grid__size"})
	})
}

// sumBytes adds 128 to each byte, to sum them as unsigned, and takes it off again.
func sumBytes(f *function) {
	words, total := f.slice("words"), f.zeros()
	f.setWidth("words_len")
	f.eachVector(func() {
		v := f.result(xor, f.read(words), f.constant(0x80808080))
		for range 4 {
			f.apply(addInt, total, f.result(and, v, f.constant(0xff)))
			f.shiftLanes(v, v, -8)
		}
		f.apply(subInt, total, f.constant(4*128))
	})
	f.reduce(addInt, total)
	f.storeFirst(f.arg("sum"), total)
}

// The rest is for AVX-512 with BF16 only.

// readBF16 rounds the current vector of a row into the lower half of a register.
func (f *function) readBF16(row gpr) vec {
	v := f.read(row)
	f.emit("%s", vcvtneps2bf16(v.n, v.n))
	return v
}

func roundRows(f *function) {
	dst, src, words := f.matrix("dst"), f.matrix("src"), f.intFrom(f.arg("dst_Cols"))
	f.eachRow("src", []cursor{dst, src}, func() {
		to := f.copyOf(dst.row)
		f.emit("MOVL $0, -4(%s)(%s*4)", to, words)
		f.eachVector(func() {
			if v := f.readBF16(src.row); f.inTail {
				f.emit("VMOVDQU16 Y%d, K1, (%s)", v.n, to)
			} else {
				f.emit("VMOVDQU Y%d, (%s)", v.n, to)
				f.integer(add, to, imm(f.vectorBytes()/2))
			}
		})
	})
}

func pairRows(f *function) {
	dst, rows := f.matrix("dst"), f.intFrom(f.arg("src_Rows"))
	even, odd := f.pairOfRows("src")
	spaced := func(row gpr) vec {
		v := f.readBF16(row)
		f.emit("VPMOVZXWD Y%d, Z%[1]d", v.n)
		return v
	}
	f.setWidth("src_Cols")
	f.unless(rows, less, imm(2), func() {
		loop := f.here("pair")
		f.eachVector(func() {
			high := spaced(odd.row)
			f.shiftLanes(high, high, 16)
			f.write(dst.row, f.result(or, high, spaced(even.row)))
		})
		f.advance(dst, even, odd)
		f.integer(sub, rows, imm(2))
		f.jumpIf(rows, notLess, imm(2), loop)
	})
	f.unless(rows, equal, imm(0), func() {
		f.eachVector(func() { f.write(dst.row, spaced(even.row)) })
	})
}
