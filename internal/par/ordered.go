package par

import (
	"fmt"
	"iter"
	"runtime"
	"runtime/debug"
	"sync"
)

// Ordered maps a stream through fn on several goroutines (GOMAXPROCS if workers is zero) and yields the results in input order.
// Each result is yielded as soon as it is ready, even while the input blocks, and only a few items are in flight at a time.
// No two calls run at once with the same worker number. When the loop ends, no call of fn is running or will start.
// A panic in fn or in the stream is raised again in the caller, in its item's turn.
func Ordered[In, Out any](workers int, in iter.Seq2[In, error], fn func(worker int, item In, err error) Out) iter.Seq[Out] {
	if workers <= 0 {
		workers = runtime.GOMAXPROCS(0)
	}
	type result struct {
		value Out
		crash error
	}
	type task struct {
		item In
		err  error
		done chan result
	}
	return func(yield func(Out) bool) {
		tasks, queue, stop := make(chan task), make(chan chan result, 2*workers), make(chan struct{})
		var running sync.WaitGroup
		defer running.Wait()
		defer close(stop)
		for worker := range workers {
			running.Go(func() {
				for {
					select {
					case t := <-tasks:
						var r result
						r.crash = Catch(func() { r.value = fn(worker, t.item, t.err) })
						t.done <- r
					case <-stop:
						return
					}
				}
			})
		}
		var streamCrash error // read only after the queue has closed
		// The reader isn't waited for: it may be blocked on standard input.
		go func() {
			defer close(queue)
			streamCrash = Catch(func() {
				for item, err := range in {
					t := task{item, err, make(chan result, 1)}
					if !send(queue, t.done, stop) || !send(tasks, t, stop) {
						return
					}
				}
			})
		}()
		for done := range queue {
			r := <-done
			if r.crash != nil {
				panic(r.crash)
			}
			if !yield(r.value) {
				return
			}
		}
		if streamCrash != nil {
			panic(streamCrash)
		}
	}
}

// Catch returns a panic of fn as an error, with the stack that raised it, which a panic on another goroutine would lose.
func Catch(fn func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n\n%s", value, debug.Stack())
		}
	}()
	fn()
	return nil
}

func send[T any](c chan<- T, value T, stop <-chan struct{}) bool {
	select {
	case c <- value:
		return true
	case <-stop:
		return false
	}
}
