package baseline

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"image"
	"iter"
	"math"
	"runtime"
	"slices"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/par"
	"github.com/vitshield/vitshield/nn"
)

// Images is a stream of images. Its first error ends the work.
type Images = iter.Seq2[image.Image, error]

// mapImages calls read on each image, on every core. An image's draws depend only on the seed and its pixels.
func mapImages[T any](ctx context.Context, c detect.Config, images Images, seed uint64, read func(*detect.Evidence) (T, error)) (all []T, err error) {
	type result struct {
		value T
		err   error
	}
	tapes, preprocess := make([]nn.Tape, runtime.GOMAXPROCS(0)), c.Model.Info().Preprocess
	if err := preprocess.Validate(); err != nil {
		return nil, err
	}
	for r := range par.Ordered(len(tapes), images, func(worker int, img image.Image, err error) (r result) {
		if err != nil {
			return result{err: err}
		}
		t := &tapes[worker]
		t.Reset(ctx)
		x := t.Input(img, preprocess)
		if t.Err() == nil {
			t.Seed(nn.SeedFor(seed, digest(x.Data)))
			r.value, err = read(c.Evidence(t, x))
		}
		t.Fail(err)
		r.err = t.Err()
		return r
	}) {
		if r.err != nil {
			return nil, r.err
		}
		all = append(all, r.value)
	}
	return all, nil
}

// digest names learned values in a calibration.
func digest(values ...[]float32) string {
	h := sha256.New()
	for _, v := range values {
		_ = binary.Write(h, binary.LittleEndian, v) // a hash takes any write
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:12])
}

func finite(values []float32) bool {
	return !slices.ContainsFunc(values, func(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) })
}
