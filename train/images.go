package train

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/par"
	"github.com/vitshield/vitshield/internal/preflight"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// inputs decodes some of the samples in parallel, and returns them as [B,H,W,3] with their labels.
func inputs(t *nn.Tape, samples []dataset.Sample, items []int, p pixels.Preprocess) (nn.Tensor, []int) {
	return viewedInputs(t, samples, items, p, func(_ int, dst []float32, img image.Image) error {
		return new(pixels.Resizer).Apply(dst, p, img)
	})
}

// viewedInputs is inputs with another way to fill item i from its image.
func viewedInputs(t *nn.Tape, samples []dataset.Sample, items []int, p pixels.Preprocess,
	fill func(i int, dst []float32, img image.Image) error,
) (nn.Tensor, []int) {
	x, labels, errs := t.Zeros(len(items), p.Height, p.Width, 3), t.Ints(len(items)), make([]error, len(items))
	par.For(len(items), func(i int) {
		s := samples[items[i]]
		labels[i] = s.Label
		img, err := s.Open()
		if errs[i] = err; err == nil {
			errs[i] = fill(i, x.Item(i), img)
		}
	})
	t.Fail(errors.Join(errs...))
	return x, labels
}

// A stage is one pass over the images that is not a training step.
type stage struct {
	name  string
	input pixels.Preprocess
	// key lists what a result depends on, besides its image, label and place.
	key []any
}

// eachImage maps the samples' inputs through f, an image to a core, and keeps the results in o.Work. Each call has a
// fresh tape, seeded by the sample's place, and reports failure through it.
func eachImage[T any](
	ctx context.Context, s stage, samples []dataset.Sample, o Options, f func(t *nn.Tape, x nn.Tensor, label int) T,
) ([]T, error) {
	if len(samples) == 0 {
		return nil, dataset.ErrNoImages
	}
	options := batch.Options{Progress: batch.Counter(o.Pass, s.name, len(samples))}
	return batch.Collect(ctx, batch.Indices(len(samples)), options, func(t *nn.Tape, i int) (result T, err error) {
		img, err := samples[i].Open()
		if err != nil {
			return result, err
		}
		key := append([]any{s.name, s.input, img, samples[i].Label, i}, s.key...)
		return work.Do(work.Folder(o.Work), key, func() (T, error) {
			t.SetThreads(1)
			t.Seed(nn.SeedFor(uint64(i), s.name))
			result := f(t, t.Input(img, s.input), samples[i].Label)
			return result, t.Err()
		})
	})
}

// fingerprint names the pixels and labels of the data. It decodes every image that Gather hasn't, so that a bad file
// stops a run at its start, not hours into it.
func (d Data) fingerprint(ctx context.Context, pass Pass) (string, error) {
	if len(d.Train) == 0 {
		return "", dataset.ErrNoImages
	}
	isKnown := func(s dataset.Sample) bool { return d.digests[s.Path] != "" }
	unknown, err := preflight.Samples(ctx, slices.DeleteFunc(slices.Concat(d.Train, d.Test), isKnown), pass)
	if err != nil {
		return "", err
	}
	more := digestsOf(unknown)
	all := sha256.New()
	for _, s := range d.Train {
		fmt.Fprintf(all, "%s %d\n", cmp.Or(d.digests[s.Path], more[s.Path]), s.Label)
	}
	return fmt.Sprintf("%.8x", all.Sum(nil)), nil
}

func digestsOf(images []preflight.Image) map[string]string {
	digests := make(map[string]string, len(images))
	for _, img := range images {
		digests[img.Path] = img.Digest
	}
	return digests
}

// geometry spells a preprocessing as stored training states do, whatever fields the type has gained since.
func geometry(p pixels.Preprocess) string {
	return fmt.Sprintf("{Width:%d Height:%d ResizeWidth:%d ResizeHeight:%d ShortSide:%d Filter:%v RoundCrop:%v}",
		p.Width, p.Height, p.ResizeWidth, p.ResizeHeight, p.ShortSide, p.Filter, p.RoundCrop)
}
