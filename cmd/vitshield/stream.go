package main

import (
	"context"
	"image"
	"iter"
	"runtime"
	"slices"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/par"
	"github.com/vitshield/vitshield/nn"
)

// walkOptions has a walk end with ctx, read standard input, and count the files that are no images.
func (a *app) walkOptions(ctx context.Context, o dataset.Options) dataset.Options {
	o.Context, o.Stdin, o.Skipped = ctx, interruptible(ctx, a.stdin), func(string) { a.skipped.Add(1) }
	return o
}

// walk yields the images under the paths until ctx ends.
func (a *app) walk(ctx context.Context, paths []string, o dataset.Options) iter.Seq2[dataset.Sample, error] {
	return func(yield func(dataset.Sample, error) bool) {
		for sample, err := range dataset.Walk(paths, a.walkOptions(ctx, o)) {
			if ctx.Err() != nil || !yield(sample, err) {
				return
			}
		}
	}
}

// listSamples gathers the images under the paths, without decoding them.
func (a *app) listSamples(ctx context.Context, paths []string, o dataset.Options) (samples []dataset.Sample, _ error) {
	for s, err := range a.walk(ctx, paths, o) {
		if err != nil {
			return nil, err
		}
		samples = append(samples, s)
	}
	return samples, ctx.Err()
}

// imageProgress returns a bar over the images under the paths. They are counted only if the bar can be shown.
func (a *app) imageProgress(ctx context.Context, what string, paths []string) progress {
	total := int64(0)
	if a.onTerminal() && !slices.Contains(paths, "-") {
		for range dataset.Walk(paths, dataset.Options{Context: ctx}) { //nolint:errcheck // the real walk reports them
			total++
		}
	}
	return a.progress(what, total)
}

// images yields the decoded images under the paths.
func (a *app) images(ctx context.Context, paths []string) iter.Seq2[image.Image, error] {
	return dataset.Images(paths, a.walkOptions(ctx, dataset.Options{}))
}

// An imageJob is a command that prints one line for each image.
type imageJob[R result] struct {
	verb   string // for the progress bar
	header string // of the readable table
	walk   dataset.Options
	// answer runs on several goroutines, each with a fresh tape that --seed has seeded.
	answer func(t *nn.Tape, s dataset.Sample, img image.Image) (R, error)
	// finish, if set, sees each answer in input order, before it is printed.
	finish func(r *R) error
}

// eachImage decodes and answers images on every core, and prints the results in input order. An image that fails gets a line of
// its own, and the others go on.
func eachImage[R result](ctx context.Context, a *app, paths []string, job imageJob[R]) error {
	type outcome struct {
		path   string
		answer R
		err    error
	}
	bar := a.imageProgress(ctx, job.verb, paths)
	defer bar.clear()
	if err := a.printTable(job.header); err != nil {
		return err
	}
	tapes := newTapes()
	for o := range par.Ordered(len(tapes), a.walk(ctx, paths, job.walk), func(worker int, s dataset.Sample, err error) outcome {
		o := outcome{path: s.Path, err: err}
		var img image.Image
		if o.err == nil {
			img, o.err = s.Open()
		}
		if o.err == nil {
			o.answer, o.err = job.answer(a.resetTape(ctx, &tapes[worker], s.Name), s, img)
		}
		return o
	}) {
		if o.err != nil && ctx.Err() != nil {
			continue // an image that was cut short is no fault of its own
		}
		if o.err == nil && job.finish != nil {
			o.err = job.finish(&o.answer)
		}
		line := result(o.answer)
		if o.err != nil {
			line, a.status = failure{o.path, o.err.Error()}, statusError
		}
		bar.clear()
		if err := a.print(line); err != nil {
			return err
		}
		bar.step()
	}
	return ctx.Err()
}

// resetTape readies a tape for the image of that name.
func (a *app) resetTape(ctx context.Context, t *nn.Tape, name string) *nn.Tape {
	t.Reset(ctx)
	if seed := a.seedFor(name); seed != nil {
		t.Seed(*seed)
	}
	return t
}

// newTapes returns a tape for each core.
func newTapes() []nn.Tape { return make([]nn.Tape, runtime.GOMAXPROCS(0)) }
