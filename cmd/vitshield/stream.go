package main

import (
	"cmp"
	"context"
	"image"
	"iter"
	"slices"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/par"
	"github.com/vitshield/vitshield/nn"
)

// walkOptions has a walk end with ctx, read standard input, and count the files that are no images.
func (a *app) walkOptions(ctx context.Context, o dataset.Options) dataset.Options {
	o.Context, o.Stdin, o.Skipped = ctx, interruptible(ctx, a.stdin), func(string) { a.skipped.Add(1) }
	o.Decoder = a.decoder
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

// imageProgress returns a bar over the images under the paths. Those on standard input can't be counted.
func (a *app) imageProgress(ctx context.Context, what string, paths []string) progress {
	total := int64(0)
	if !slices.Contains(paths, "-") {
		for range dataset.Walk(paths, dataset.Options{Context: ctx}) { //nolint:errcheck // the real walk reports them
			total++
		}
	}
	return a.progress(what, total)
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
	// stop, if set, is asked after each line, and its error ends the whole job.
	stop func() error
}

// eachImage decodes and answers images on every core, and prints the results in input order. An image that fails gets a line of
// its own, and the others go on.
func eachImage[R result](ctx context.Context, a *app, paths []string, job imageJob[R]) error {
	type item struct {
		dataset.Sample
		answer R
		err    error
	}
	items := func(yield func(item, error) bool) {
		for s, err := range a.walk(ctx, paths, job.walk) {
			if !yield(item{Sample: s, err: err}, nil) {
				return
			}
		}
	}
	answer := func(t *nn.Tape, it item) (item, error) {
		if it.err != nil {
			return it, it.err
		}
		img, release, err := it.Hold(ctx)
		defer release()
		if err != nil {
			return it, err
		}
		crash := par.Catch(func() { it.answer, err = job.answer(a.seeded(t, it.Name), it.Sample, img) })
		return it, cmp.Or(crash, err)
	}
	bar := a.imageProgress(ctx, job.verb, paths)
	defer bar.clear()
	if err := a.printTable(job.header); err != nil {
		return err
	}
	for it, err := range batch.Map(ctx, items, batch.Options{Progress: bar.step}, answer) {
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil && job.finish != nil {
			err = job.finish(&it.answer)
		}
		line := result(it.answer)
		if err != nil {
			line = failure{it.Path, err.Error()}
			a.status = statusError
		}
		bar.clear()
		if err = a.print(line); err == nil && job.stop != nil {
			err = job.stop()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// seeded readies a tape for the image of that name.
func (a *app) seeded(t *nn.Tape, name string) *nn.Tape {
	if seed := a.seedFor(name); seed != nil {
		t.Seed(*seed)
	}
	return t
}
