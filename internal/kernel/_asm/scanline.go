package main

import "fmt"

// scanlineRoutines writes the loops of package scanline, whose Go twins say what they compute. Each does a whole number
// of steps, and at least one.
func (file *file) scanlineRoutines(t target) {
	fmt.Fprintf(&file.declarations, "\n// lanes is the number of 32-bit values in a vector.\nconst lanes = %d\n", t.lanes)
	file.function(t, "inverseDCTVector",
		"(dst []byte, stride int, blocks []Block, steps *[64]int32, scratch *[64]int32) (spread int32)", inverseDCT)
	file.function(t, "fromYCbCrVector", "(dst, luma, cb, cr []byte)", fromYCbCr)
	file.function(t, "doubleVector", "(dst, near, far []byte, evenBias, oddBias int32)", double)
	file.function(t, "packVector", "(dst, src []byte, pixels int)", reorder("dropAlpha", 3, 4))
	file.function(t, "unpackVector", "(dst, src []byte, pixels int)", reorder("makeRoom", 4, 3))
}

func (f *function) word(v int32) vec { return f.constant(uint32(v)) }

// table loads one of package scanline's tables for a shuffle.
func (f *function) table(name string) vec {
	v := f.pin()
	f.scope(func() { f.load(v, address{base: f.intFrom(fmt.Sprintf("$·%s(SB)", name))}) })
	return v
}

// steps returns a register with the number of steps that an argument's items take.
func (f *function) steps(name string, itemsPerStep int) gpr {
	r := f.intFrom(f.arg(name))
	f.integer(shiftRight, r, imm(log2(itemsPerStep)))
	return r
}

func (f *function) moveOn(bytes int, pointers ...gpr) {
	for _, p := range pointers {
		f.integer(add, p, imm(bytes))
	}
}

// widened loads bytes into the lanes of a new register.
func (f *function) widened(at address, laneSize int) vec {
	v := f.vec()
	f.bytes().widen(v, at, 1, laneSize)
	return v
}

func fromYCbCr(f *function) {
	dst, luma, cb, cr := f.slice("dst"), f.slice("luma"), f.slice("cb"), f.slice("cr")
	order := f.table("interleave")
	f.repeat(f.steps("luma_len", f.lanes), func() {
		y := f.widened(address{base: luma}, 4)
		blue := f.widened(address{base: cb}, 4)
		red := f.widened(address{base: cr}, 4)
		f.shiftLanes(y, y, 16)
		f.apply(addInt, y, f.word(1<<15))
		f.apply(subInt, blue, f.word(128))
		f.apply(subInt, red, f.word(128))
		green := f.result(mulInt, blue, f.word(-22554))
		f.apply(addInt, green, f.result(mulInt, red, f.word(-46802)))
		f.apply(mulInt, red, f.word(91881))
		f.apply(mulInt, blue, f.word(116130))
		for _, v := range []vec{red, green, blue} {
			f.apply(addInt, v, y)
			f.bytes().shiftSigned(v, 16)
		}
		f.bytes().packBytes([4]vec{red, green, blue, f.word(255)}, order)
		f.store(address{base: dst}, red)
		f.moveOn(f.lanes, luma, cb, cr)
		f.moveOn(f.vectorBytes(), dst)
	})
}

// double works on two 16-bit values to a lane, which never carry into each other.
func double(f *function) {
	dst, near, far := f.slice("dst"), f.slice("near"), f.slice("far")
	biases := []vec{f.spreadArg("evenBias"), f.spreadArg("oddBias")}
	triple := func(v vec) { f.apply(addInt, v, f.result(addInt, v, v)) }
	f.repeat(f.steps("dst_len", f.vectorBytes()), func() {
		var columns [3]vec
		for i := range columns {
			columns[i] = f.widened(address{base: near, offset: i}, 2)
			triple(columns[i])
			f.apply(addInt, columns[i], f.widened(address{base: far, offset: i}, 2))
		}
		even, centre, odd := columns[0], columns[1], columns[2]
		triple(centre)
		for i, v := range []vec{even, odd} {
			f.apply(addInt, v, centre)
			f.apply(addInt, v, biases[i])
			f.shiftLanes(v, v, 8*i-4)
			f.apply(and, v, f.constant(0x00ff00ff<<(8*i)))
		}
		f.apply(or, even, odd)
		f.store(address{base: dst}, even)
		f.moveOn(f.vectorBytes()/2, near, far)
		f.moveOn(f.vectorBytes(), dst)
	})
}

const prefetchBytes = 4096

// reorder changes the size of pixels. It touches four bytes past the last pixel of three bytes.
func reorder(table string, dstBytes, srcBytes int) func(*function) {
	return func(f *function) {
		dst, src, order := f.slice("dst"), f.slice("src"), f.table(table)
		packed := src // a whole image, which is in no cache
		if dstBytes == 3 {
			packed = dst
		}
		f.repeat(f.steps("pixels", f.lanes), func() {
			ahead := f.copyOf(packed)
			f.moveOn(prefetchBytes, ahead)
			f.prefetch(ahead)
			v := f.vec()
			for quad := range f.lanes / 4 {
				f.bytes().loadQuadAt(v, quad, address{base: src, offset: 4 * srcBytes * quad})
			}
			f.bytes().shuffle(v, order)
			if dstBytes == 4 {
				f.apply(or, v, f.constant(0xff<<24))
			}
			for quad := range f.lanes / 4 {
				f.bytes().storeQuad(address{base: dst, offset: 4 * dstBytes * quad}, v, quad)
			}
			f.moveOn(dstBytes*f.lanes, dst)
			f.moveOn(srcBytes*f.lanes, src)
		})
	}
}
