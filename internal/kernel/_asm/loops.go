package main

import "slices"

// columnLoop is the state of the loop along a row.
type columnLoop struct {
	column      gpr // in bytes, like the next two
	whole, tail gpr // what whole vectors cover of a row, and the rest
	inTail      bool
}

// A cursor points to the current row of a matrix argument.
type cursor struct{ row, stride gpr }

func (f *function) matrix(name string) cursor {
	return cursor{f.intFrom(f.arg(name + "_Data_base")), f.bytesFrom(f.arg(name + "_Stride"))}
}

func (f *function) slice(name string) gpr { return f.intFrom(f.arg(name + "_base")) }

func (f *function) advance(cursors ...cursor) {
	for _, c := range cursors {
		f.integer(add, c.row, c.stride)
	}
}

// setWidth names the argument that holds the length of a row.
func (f *function) setWidth(name string) {
	f.column, f.whole = f.gpr(), f.bytesFrom(f.arg(name))
	f.tail = f.copyOf(f.whole)
	f.integer(and, f.tail, imm(f.vectorBytes()-1))
	f.integer(sub, f.whole, f.tail)
	f.setTail(f.tail)
}

// eachRow emits body for each row of the argument src, and moves the cursors on.
func (f *function) eachRow(src string, cursors []cursor, body func()) {
	f.setWidth(src + "_Cols")
	f.repeat(f.intFrom(f.arg(src+"_Rows")), func() {
		body()
		f.advance(cursors...)
	})
}

// eachVector emits body twice: in a loop over the whole vectors of a row, and
// for its tail. The body reaches the row through read and write.
func (f *function) eachVector(body func()) {
	f.integer(move, f.column, imm(0))
	f.unless(f.whole, equal, imm(0), func() {
		loop := f.here("vector")
		body()
		f.integer(add, f.column, imm(f.vectorBytes()))
		f.jumpIf(f.column, less, f.whole, loop)
	})
	f.inTail = true
	f.unless(f.tail, equal, imm(0), body)
	f.inTail = false
}

// read loads the current vector of a row, with zeros past its end.
func (f *function) read(row gpr) vec {
	v, at := f.vec(), address{base: row, index: f.column}
	if f.inTail {
		f.loadTail(v, at)
	} else {
		f.load(v, at)
	}
	return v
}

func (f *function) write(row gpr, v vec) {
	if at := (address{base: row, index: f.column}); f.inTail {
		f.storeTail(at, v)
	} else {
		f.store(at, v)
	}
}

// pad sets the lanes of v that lie past the end of the row, and returns v.
func (f *function) pad(v vec, fill float64) vec {
	if f.inTail {
		f.fillPastTail(v, f.float(fill))
	}
	return v
}

// sumLanes is the number of partial sums along a row on every target, so that all of them round alike.
const sumLanes = 16

// sum adds up term along a row, into every lane of the result.
func (f *function) sum(term func() vec) vec {
	total := f.zeros()
	f.scope(func() {
		totals := []vec{total}
		for len(totals) < sumLanes/f.lanes {
			totals = append(totals, f.zeros())
		}
		f.eachVector(func() { f.addAndRotate(totals, term()) })
		// However far they have rotated, the same ones are half a turn apart.
		for half := len(totals) / 2; half > 0; half /= 2 {
			for i := range half {
				f.apply(add, totals[i], totals[i+half])
			}
		}
	})
	f.reduce(add, total)
	return total
}

// addAndRotate adds v, which it overwrites, to the first of totals, and moves that one to the end.
func (f *function) addAndRotate(totals []vec, v vec) {
	if len(totals) == 1 {
		f.apply(add, totals[0], v)
		return
	}
	f.binary(add, v, totals[0], v)
	for i, next := range slices.Concat(totals[1:], []vec{v}) {
		f.unary(move, totals[i], next)
	}
}
