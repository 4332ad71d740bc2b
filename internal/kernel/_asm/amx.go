package main

// tileWords is how much of the inner dimension one AMX product takes.
const tileWords = 16

// prefetchLines, in each turn of sumTiles, cover the next strip in the course of about 200 rows.
const prefetchLines = 5

// tiled writes an AMX multiplier: sumTiles, and the AVX-512 kernels that carry on from its sums.
func (file *file) tiled(kind string, ar arithmetic, product func(sum, a, w int) string) {
	ar.tiles = "sumTiles" + kind
	file.function(avx512, ar.tiles, "(config []int8, sums, a, w Matrix, lower, right, ahead int)", func(f *function) { sumTiles(f, product) })
	file.multiplier(avx512, "Tiled"+kind, ar)
}

// sumTiles multiplies two tiles of rows by two of columns. The second tiles start lower rows down, and right words across. It
// prefetches from ahead words past the start of w. No tile outlives the call, since the goroutine may change threads.
func sumTiles(f *function, product func(sum, a, w int) string) {
	const firstA, firstW = 4, 6
	f.scope(func() { f.emit("%s", ldtilecfg(f.slice("config"))) })
	beside := func(base, bytes gpr) gpr {
		f.integer(add, bytes, base)
		return bytes
	}
	below := func(c cursor) gpr {
		rows := f.intFrom(f.arg("lower"))
		f.integer(mul, rows, c.stride)
		return beside(c.row, rows)
	}
	f.scope(func() {
		a, w := f.matrix("a"), f.matrix("w")
		rows, columns := []gpr{a.row, below(a)}, []gpr{w.row, beside(w.row, f.bytesFrom(f.arg("right")))}
		upcoming, turns, step := beside(w.row, f.bytesFrom(f.arg("ahead"))), f.intFrom(f.arg("a_Cols")), f.copyOf(w.stride)
		f.integer(shiftRight, turns, imm(4))
		f.integer(mul, step, imm(tileWords))
		// Loading a configuration has zeroed the sums.
		f.repeat(turns, func() {
			for i, row := range rows {
				f.emit("%s", tileloadd(firstA+i, row, a.stride))
				for j, column := range columns {
					if i == 0 {
						f.emit("%s", tileloadd(firstW+j, column, w.stride))
						f.integer(add, column, step)
					}
					f.emit("%s", product(2*i+j, firstA+i, firstW+j))
				}
				f.integer(add, row, imm(4*tileWords))
			}
			for range prefetchLines {
				f.prefetch(upcoming)
				f.integer(add, upcoming, imm(lineBytes))
			}
		})
	})
	sums := f.matrix("sums")
	for i, row := range []gpr{sums.row, below(sums)} {
		f.emit("%s", tilestored(2*i, row, sums.stride))
		f.emit("%s", tilestored(2*i+1, beside(row, f.bytesFrom(f.arg("right"))), sums.stride))
	}
	f.emit("%s", tilerelease())
}
