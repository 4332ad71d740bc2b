package train

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/par"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// input returns a sample as [1,H,W,3]. A bad file fails the tape.
func input(t *nn.Tape, s dataset.Sample, p pixels.Preprocess) nn.Tensor {
	img, err := s.Open()
	if err != nil {
		t.Fail(err)
		return t.Zeros(1, p.Height, p.Width, 3)
	}
	return t.Input(img, p)
}

// inputs decodes some of the samples in parallel, and returns them as [B,H,W,3] with their labels.
func inputs(t *nn.Tape, samples []dataset.Sample, items []int, p pixels.Preprocess) (nn.Tensor, []int) {
	x, labels, errs := t.Zeros(len(items), p.Height, p.Width, 3), t.Ints(len(items)), make([]error, len(items))
	par.For(len(items), func(i int) {
		s := samples[items[i]]
		labels[i] = s.Label
		img, err := s.Open()
		if errs[i] = err; err == nil {
			errs[i] = new(pixels.Resizer).Apply(x.Item(i), p, img)
		}
	})
	t.Fail(errors.Join(errs...))
	return x, labels
}

// eachImage maps samples through f, an image to a core. Each call has a fresh tape, seeded by the sample's place, and reports
// failure through it.
func eachImage[T any](ctx context.Context, stage string, samples []dataset.Sample, pass Pass, f func(*nn.Tape, dataset.Sample) T) ([]T, error) {
	if len(samples) == 0 {
		return nil, dataset.ErrNoImages
	}
	o := batch.Options{Progress: batch.Counter(pass, stage, len(samples))}
	return batch.Collect(ctx, batch.Indices(len(samples)), o, func(t *nn.Tape, i int) (T, error) {
		t.SetThreads(1)
		t.Seed(nn.SeedFor(uint64(i), stage))
		result := f(t, samples[i])
		return result, t.Err()
	})
}

// fingerprint names the pixels and labels of the data. It decodes every image, so that a bad file stops a run at its start, not
// hours into it.
func (d Data) fingerprint(ctx context.Context, pass Pass) (string, error) {
	if len(d.Train) == 0 {
		return "", dataset.ErrNoImages
	}
	sums, err := eachImage(ctx, "reading", slices.Concat(d.Train, d.Test), pass, func(t *nn.Tape, s dataset.Sample) (sum [sha256.Size]byte) {
		img, err := s.Open()
		if t.Fail(err); err != nil {
			return sum
		}
		rgba, ok := img.(*image.RGBA)
		if !ok {
			rgba = pixels.FromImage(img).Round()
		}
		return sha256.Sum256(rgba.Pix)
	})
	if err != nil {
		return "", err
	}
	all := sha256.New()
	for i, s := range d.Train {
		fmt.Fprintf(all, "%x %d\n", sums[i], s.Label)
	}
	return fmt.Sprintf("%.8x", all.Sum(nil)), nil
}
