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
	tasks, job := ceilDiv(n, grain), hold(t, spans[T]{t.workers, arg, body, n, grain})
	if t.shares(tasks) {
		t.team.Do(tasks, job)
	} else {
		t.team.DoAlone(tasks, job)
	}
	t.sharedRegions = max(0, t.sharedRegions-1)
	t.shelf.rewind(lent)
}

// The regions of a small model's pass are so short that a second thread spends much of its time waiting for the next. So
// a tape works alone until it meets large work, and then shares every region for about the length of a pass.
const (
	largeProduct  = 1 << 22 // steps, or about half a millisecond
	manyTasks     = 64
	regionsInPass = 256
)

// expectProduct tells the tape of a product that is about to run.
func (t *Tape) expectProduct(w *kernel.Packed, rows int) {
	if w.Steps(rows) >= largeProduct {
		t.sharedRegions = regionsInPass
	}
}

// shares reports whether a region is worth more threads. Work on gradients always is, since it isn't serving requests.
func (t *Tape) shares(tasks int) bool {
	return t.sharedRegions > 0 || tasks >= manyTasks || len(t.nodes) > 0 || t.team.Limit > 0
}

// spanSize is the number of values in a task of a light op: some microseconds of work.
const spanSize = 1 << 13

// rowsPerSpan is the grain for items of the given size.
func rowsPerSpan(size int) int { return max(1, spanSize/size) }
