// Package preflight reads every image before a long job starts, so that all the bad files are named at once, and none
// stops the job hours into it.
package preflight

import (
	"cmp"
	"context"
	"fmt"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/copies"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/nn"
)

// An Image is a sample that decodes.
type Image struct {
	dataset.Sample
	// Digest names its pixels, and Print finds its copies.
	Digest string
	Print  copies.Print
}

// Paths checks the images under the paths. Its error names every path or image that is bad.
func Paths(
	ctx context.Context, paths []string, o dataset.Options, progress func(stage string, done, total int),
) ([]Image, error) {
	o.Context = ctx
	var samples []dataset.Sample
	var bad []error
	for s, err := range dataset.Walk(paths, o) {
		if err != nil {
			bad = append(bad, err)
		} else {
			samples = append(samples, s)
		}
	}
	return check(ctx, samples, bad, progress)
}

// Samples checks images that have been listed.
func Samples(
	ctx context.Context, samples []dataset.Sample, progress func(stage string, done, total int),
) ([]Image, error) {
	return check(ctx, samples, nil, progress)
}

func check(
	ctx context.Context, samples []dataset.Sample, bad []error, progress func(stage string, done, total int),
) ([]Image, error) {
	images := make([]Image, 0, len(samples))
	o := batch.Options{Progress: batch.Counter(progress, "reading", len(samples))}
	for img, err := range batch.Map(ctx, batch.Of(samples), o, look) {
		if err != nil {
			bad = append(bad, err)
		}
		images = append(images, img)
	}
	if err := cmp.Or(ctx.Err(), dataset.JoinErrors(bad)); err != nil {
		return nil, err
	}
	return images, nil
}

func look(t *nn.Tape, s dataset.Sample) (Image, error) {
	img, release, err := s.Hold(t.Context())
	defer release()
	if err != nil {
		return Image{}, err
	}
	thumbnail, err := copies.Of(img)
	if err != nil {
		return Image{}, fmt.Errorf("%s: %w", s.Path, err)
	}
	return Image{s, work.Digest(img), thumbnail}, nil
}

// Groups returns, for each image, the index of the first of its copies.
func Groups(images []Image) []int {
	prints := make([]copies.Print, len(images))
	for i := range images {
		prints[i] = images[i].Print
	}
	return copies.Groups(prints)
}
