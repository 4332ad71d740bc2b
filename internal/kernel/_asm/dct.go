package main

// dctLimit is package scanline's: values in [-dctLimit, dctLimit) have no bit above it set once it is added.
const dctLimit = 1 << 14

// inverseDCT transforms a block's columns, a vector's worth at a time, into scratch, and then its rows.
func inverseDCT(f *function) {
	dst, stride, block := f.slice("dst"), f.intFrom(f.arg("stride")), f.slice("blocks")
	steps, scratch := f.intFrom(f.arg("steps")), f.intFrom(f.arg("scratch"))
	order, spread := f.table("interleave"), f.pin()
	f.clear(spread)
	watch := func(v vec) {
		f.scope(func() { f.apply(or, spread, f.result(addInt, v, f.word(dctLimit))) })
	}
	// at is where four rows of a column lie in scratch, from row 0 or 4.
	at := func(row, column int) address {
		vector := column/f.lanes*8 + row + column%4
		return address{base: scratch, offset: vector*f.vectorBytes() + column%f.lanes/4*16}
	}
	columnsFrom := func(column int) {
		v := f.vecs(8)
		for row := range v {
			f.bytes().widen(v[row], address{base: block, offset: 2 * (8*row + column)}, 2, 4)
			f.apply(mulInt, v[row], vectorAt(steps, 4*(8*row+column)))
			watch(v[row])
		}
		v = f.transform(v, 1<<10, 11)
		for row := 0; row < 8; row += 4 {
			f.scope(func() {
				for i, turned := range f.transposeQuads(v[row : row+4]) {
					watch(turned)
					f.store(at(row, column+i), turned)
				}
			})
		}
	}
	rowsFrom := func(row int, line gpr) {
		v := f.vecs(8)
		for column := range v {
			for quad := range f.lanes / 4 {
				f.bytes().loadQuadAt(v[column], quad, at(row+4*quad, column))
			}
		}
		v = f.transform(v, 1<<17+128<<18, 18)
		f.bytes().packBytes([4]vec(v[:4]), order)
		f.bytes().packBytes([4]vec(v[4:]), order)
		pairs := []vec{f.result(zipLow, v[0], v[4]), f.result(zipHigh, v[0], v[4])}
		for i := range f.lanes / 2 {
			f.bytes().storeHalves(address{base: line}, address{base: line, index: stride}, pairs[i%2], i/2)
			f.integer(add, line, stride)
			f.integer(add, line, stride)
		}
	}
	f.repeat(f.intFrom(f.arg("blocks_len")), func() {
		for column := 0; column < 8; column += f.lanes {
			f.scope(func() { columnsFrom(column) })
		}
		line := f.copyOf(dst)
		for row := 0; row < 8; row += f.lanes {
			f.scope(func() { rowsFrom(row, line) })
		}
		f.moveOn(8, dst)
		f.moveOn(128, block)
	})
	f.reduce(or, spread)
	f.storeFirst(f.arg("spread"), spread)
}

// transposeQuads transposes four vectors within each quad, in place.
func (f *function) transposeQuads(v []vec) []vec {
	f.scope(func() {
		other := f.vecs(4)
		for _, pass := range [][2][]vec{{other, v}, {v, other}} {
			dst, src := pass[0], pass[1]
			for i := range dst {
				f.binary([]op{zipLow, zipHigh}[i%2], dst[i], src[i/2], src[i/2+2])
			}
		}
	})
	return v
}

// transform is the inverse DCT of eight values in each lane. It returns its results in v's registers and one more.
func (f *function) transform(v []vec, bias int32, shift int) []vec {
	f.scope(func() { f.oddHalf(v[7], v[5], v[3], v[1]) })
	spare := f.vec()
	butterfly := func(a, b vec) (sum, difference vec) {
		difference = spare
		f.binary(subInt, difference, a, b)
		f.apply(addInt, a, b)
		spare = b
		return a, difference
	}
	f.binary(addInt, spare, v[2], v[6])
	f.apply(mulInt, spare, f.word(4433))
	f.apply(mulInt, v[2], f.word(6270))
	f.apply(mulInt, v[6], f.word(-15137))
	f.apply(addInt, v[2], spare)
	f.apply(addInt, v[6], spare)
	f.shiftLanes(v[0], v[0], 13)
	f.shiftLanes(v[4], v[4], 13)
	f.apply(addInt, v[0], f.word(bias))

	var even [4]vec
	outer, inner := butterfly(v[0], v[4])
	even[0], even[3] = butterfly(outer, v[2])
	even[1], even[2] = butterfly(inner, v[6])
	out := make([]vec, 8)
	for i := range even {
		out[i], out[7-i] = butterfly(even[i], v[2*i+1])
		f.bytes().shiftSigned(out[i], shift)
		f.bytes().shiftSigned(out[7-i], shift)
	}
	return out
}

// oddHalf turns inputs 7, 5, 3 and 1 into their terms of outputs 3, 2, 1 and 0.
func (f *function) oddHalf(a, b, c, d vec) {
	ac, bd := f.result(addInt, a, c), f.result(addInt, b, d)
	shared := f.result(addInt, ac, bd)
	f.apply(mulInt, shared, f.word(9633))
	f.apply(mulInt, ac, f.word(-16069))
	f.apply(mulInt, bd, f.word(-3196))
	f.apply(addInt, ac, shared)
	f.apply(addInt, bd, shared)
	pair := func(p, q vec, both, ofP, ofQ int32) {
		f.binary(addInt, shared, p, q)
		f.apply(mulInt, shared, f.word(both))
		f.apply(mulInt, p, f.word(ofP))
		f.apply(mulInt, q, f.word(ofQ))
		f.apply(addInt, p, shared)
		f.apply(addInt, q, shared)
		f.apply(addInt, p, ac)
		f.apply(addInt, q, bd)
	}
	pair(a, d, -7373, 2446, 12299)
	pair(c, b, -20995, 25172, 16819)
}
