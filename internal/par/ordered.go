package par

import (
	"iter"
	"runtime"
	"sync"
)

// Ordered maps a stream through fn on several goroutines (GOMAXPROCS if workers is zero) and yields the results in input order.
// Each result is yielded as soon as it is ready, even while the input blocks, and only a few items are in flight at a time.
// No two calls run at once with the same worker number. When the loop ends, no call of fn is running or will start.
func Ordered[In, Out any](workers int, in iter.Seq2[In, error], fn func(worker int, item In, err error) Out) iter.Seq[Out] {
	if workers <= 0 {
		workers = runtime.GOMAXPROCS(0)
	}
	return func(yield func(Out) bool) {
		type task struct {
			item In
			err  error
			done chan Out
		}
		tasks, queue, stop := make(chan task), make(chan chan Out, 2*workers), make(chan struct{})
		var running sync.WaitGroup
		defer running.Wait()
		defer close(stop)
		for worker := range workers {
			running.Go(func() {
				for {
					select {
					case t := <-tasks:
						t.done <- fn(worker, t.item, t.err)
					case <-stop:
						return
					}
				}
			})
		}
		// The reader isn't waited for: it may be blocked on standard input.
		go func() {
			defer close(queue)
			for item, err := range in {
				t := task{item, err, make(chan Out, 1)}
				if !send(queue, t.done, stop) || !send(tasks, t, stop) {
					return
				}
			}
		}()
		for done := range queue {
			if !yield(<-done) {
				return
			}
		}
	}
}

func send[T any](c chan<- T, value T, stop <-chan struct{}) bool {
	select {
	case c <- value:
		return true
	case <-stop:
		return false
	}
}

// Indices yields 0 to n-1, as an input for Ordered.
func Indices(n int) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for i := range n {
			if !yield(i, nil) {
				return
			}
		}
	}
}
