// Package batch runs one job over many images, on every core. It is the only caller of par.Ordered.
package batch

import (
	"cmp"
	"context"
	"image"
	"iter"
	"runtime"

	"github.com/vitshield/vitshield/internal/par"
	"github.com/vitshield/vitshield/nn"
)

// Options adjusts a run. The zero value is ready.
type Options struct {
	// Workers bounds the jobs that run at once; zero means GOMAXPROCS.
	Workers int
	// Progress, if set, is called on the caller's goroutine after each item has been handed over.
	Progress func()
}

// A Job works on one item. Its tape is freshly reset, with secret draws, and is reused once the job returns.
type Job[In, Out any] func(t *nn.Tape, item In) (Out, error)

// Map yields each item's result or error in input order, as soon as it is ready, and goes on after an error. An error from the
// stream takes its item's place. When ctx ends, its error is the last thing yielded. A panic in the job or in the stream is raised
// again in the caller.
func Map[In, Out any](ctx context.Context, items iter.Seq2[In, error], o Options, job Job[In, Out]) iter.Seq2[Out, error] {
	type outcome struct {
		value Out
		err   error
	}
	return func(yield func(Out, error) bool) {
		tapes := make([]nn.Tape, cmp.Or(o.Workers, runtime.GOMAXPROCS(0)))
		run := func(worker int, item In, err error) (done outcome) {
			done.err = cmp.Or(err, ctx.Err())
			if done.err == nil {
				tapes[worker].Reset(ctx)
				done.value, done.err = job(&tapes[worker], item)
			}
			return done
		}
		for done := range par.Ordered(len(tapes), items, run) {
			if done.err != nil && ctx.Err() != nil {
				break // an item that was cut short has no fault of its own
			}
			if !yield(done.value, done.err) {
				return
			}
			if o.Progress != nil {
				o.Progress()
			}
		}
		if err := ctx.Err(); err != nil {
			var none Out
			yield(none, err)
		}
	}
}

// Collect returns every item's result in input order, or the first error.
func Collect[In, Out any](ctx context.Context, items iter.Seq2[In, error], o Options, job Job[In, Out]) ([]Out, error) {
	var all []Out
	for value, err := range Map(ctx, items, o, job) {
		if err != nil {
			return nil, err
		}
		all = append(all, value)
	}
	return all, nil
}

// Of yields the items of a slice.
func Of[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// Opened yields the samples' images, and decodes each only when it is asked for.
func Opened[S interface{ Open() (image.Image, error) }](samples []S) iter.Seq2[image.Image, error] {
	return func(yield func(image.Image, error) bool) {
		for _, s := range samples {
			if !yield(s.Open()) {
				return
			}
		}
	}
}

// Indices yields 0 to n-1.
func Indices(n int) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for i := range n {
			if !yield(i, nil) {
				return
			}
		}
	}
}

// Counter returns an Options.Progress that reports how many of a stage's items are done. It is nil if report is.
func Counter(report func(stage string, done, total int), stage string, total int) func() {
	if report == nil {
		return nil
	}
	done := 0
	return func() {
		done++
		report(stage, done, total)
	}
}
