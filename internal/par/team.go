// Package par is the library's only source of goroutines: one pool of helpers that shares out the tasks of a parallel region, and
// an ordered map for streams of images.
package par

import (
	"runtime"
	"sync/atomic"
)

// A Job is a set of numbered tasks that may run in any order.
type Job interface {
	// Run does one task. No two tasks run at once with the same seat, so a seat can index working memory.
	Run(seat, task int)
}

// A Team runs parallel regions for one goroutine, with whichever of the pool's helpers are free. Its zero value is ready,
// and a warm Team allocates nothing.
type Team struct {
	// Limit caps the threads of a region, the caller's included. Zero means GOMAXPROCS.
	Limit int

	size    int
	job     Job
	shares  []share
	seated  int           // seats given out; guarded by the pool's lock
	helping atomic.Int32  // helpers that have yet to leave
	left    chan struct{} // wakes a caller that has stopped spinning, to count them again
	crash   atomic.Pointer[any]
}

// A share is the run of tasks that a seat starts on. Consecutive tasks on one core let a kernel prefetch the next task's
// weights, and bring the same rows to the same cache in every region.
type share struct {
	next atomic.Int32
	end  int32
	_    [56]byte // a cache line each
}

// Size returns the number of seats, which is fixed from the first call until Resize.
func (t *Team) Size() int {
	if t.size == 0 {
		t.Resize()
	}
	return t.size
}

// Resize makes the team follow the present Limit and GOMAXPROCS.
func (t *Team) Resize() {
	procs := runtime.GOMAXPROCS(0)
	pool.procs.Store(int32(procs))
	t.size = procs
	if t.Limit > 0 {
		t.size = min(procs, t.Limit)
	}
	if cap(t.shares) < t.size {
		t.shares = make([]share, t.size)
	}
	if t.left == nil {
		t.left = make(chan struct{}, 1)
	}
}

// Do runs tasks 0 to n-1 and returns when all have ended. A panic in a task is raised again in the caller.
func (t *Team) Do(n int, job Job) { t.do(min(t.Size(), n), n, job) }

// DoAlone is Do without helpers, for work that is too small to pay for them.
func (t *Team) DoAlone(n int, job Job) { t.do(1, n, job) }

func (t *Team) do(seats, n int, job Job) {
	pool.busy.Add(1)
	defer pool.busy.Add(-1)
	if seats <= 1 {
		for task := range n {
			job.Run(0, task)
		}
		return
	}
	t.job, t.shares = job, t.shares[:seats]
	for seat := range t.shares {
		t.shares[seat].next.Store(int32(seat * n / seats))
		t.shares[seat].end = int32((seat + 1) * n / seats)
	}
	pool.offer(t)
	t.work(0)
	pool.withdraw(t)
	t.awaitHelpers()
	t.job = nil
	if t.crash.Load() != nil {
		panic(*t.crash.Swap(nil))
	}
}

func (t *Team) awaitHelpers() {
	s := spinner{patience: callerPatience}
	for t.helping.Load() > 0 {
		if !s.spin() {
			<-t.left
		}
	}
}

// leave ends a helper's part in a region.
func (t *Team) leave() {
	t.helping.Add(-1)
	select {
	case t.left <- struct{}{}:
	default:
	}
}

// work does a seat's own share, then whatever is left of the others'.
func (t *Team) work(seat int) {
	defer func() {
		if r := recover(); r != nil {
			crash := r
			t.crash.Store(&crash)
		}
	}()
	for i := range t.shares {
		s := &t.shares[(seat+i)%len(t.shares)]
		for task := s.next.Add(1) - 1; task < s.end; task = s.next.Add(1) - 1 {
			t.job.Run(seat, int(task))
		}
	}
}

// Func is a Job for code where allocating a closure doesn't matter.
type Func func(seat, task int)

// Run calls f.
func (f Func) Run(seat, task int) { f(seat, task) }

// For calls fn for 0 to n-1 in parallel.
func For(n int, fn func(i int)) {
	new(Team).Do(n, Func(func(_, task int) { fn(task) }))
}
