package baseline

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"image"
	"iter"
	"math"
	"slices"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/nn"
)

// Images is a stream of images. Its first error ends the work.
type Images = iter.Seq2[image.Image, error]

// mapImages calls read on each image, on every core. An image's draws depend only on the seed and its pixels.
func mapImages[T any](ctx context.Context, c detect.Config, images Images, seed uint64,
	read func(*detect.Evidence) (T, error),
) ([]T, error) {
	preprocess := c.Model.Info().Preprocess
	if err := preprocess.Validate(); err != nil {
		return nil, err
	}
	return batch.Collect(ctx, images, batch.Options{}, func(t *nn.Tape, img image.Image) (value T, err error) {
		x := t.Input(img, preprocess)
		if t.Err() == nil {
			t.Seed(nn.SeedFor(seed, digest(x.Data)))
			value, err = read(c.Evidence(t, x))
		}
		return value, cmp.Or(t.Err(), err)
	})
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
