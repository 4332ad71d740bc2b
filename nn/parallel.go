package nn

import "github.com/vitshield/vitshield/internal/kernel"

// A worker is the memory of one seat of the tape's team.
type worker struct {
	operands
	scratch kernel.Scratch
	floats  [2][]float32
}

// operands is reusable storage for the two sides of a matrix product.
type operands struct {
	left  kernel.Left
	right kernel.Packed
}

// matrix returns working memory; slots don't overlap.
func (w *worker) matrix(slot, rows, cols int) kernel.Matrix {
	if len(w.floats[slot]) < rows*cols {
		w.floats[slot] = kernel.Floats(rows * cols)
	}
	return matrixOf(w.floats[slot][:rows*cols], cols)
}

// spans is a parallel loop. It holds a static function and its argument rather than a closure, which would allocate.
type spans[T any] struct {
	workers  []*worker
	arg      T
	body     func(arg T, w *worker, lo, hi int)
	n, grain int
}

func (s *spans[T]) Run(seat, task int) {
	s.body(s.arg, s.workers[seat], task*s.grain, min(s.n, (task+1)*s.grain))
}

// split runs body over 0 to n in parallel, in spans of grain. It does nothing once the tape has failed.
func split[T any](t *Tape, n, grain int, arg T, body func(arg T, w *worker, lo, hi int)) {
	if t.Err() != nil {
		return
	}
	lent := len(t.shelf.lent)
	t.team.Do((n+grain-1)/grain, hold(t, spans[T]{t.workers, arg, body, n, grain}))
	t.shelf.rewind(lent)
}

// spanSize is the number of values in a task of a light op: some microseconds of work.
const spanSize = 1 << 13

// rowsPerSpan is the grain for items of the given size.
func rowsPerSpan(size int) int { return max(1, spanSize/size) }
