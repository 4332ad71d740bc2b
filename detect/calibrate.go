package detect

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"image"
	"iter"
	"maps"
	"math"
	"runtime"
	"slices"

	"github.com/vitshield/vitshield/internal/par"
	"github.com/vitshield/vitshield/nn"
)

// CalibrateOptions adjusts a calibration. The zero value is ready.
type CalibrateOptions struct {
	// FPR is the lowest rate of false alarms that the calibration must support; zero means DefaultFPR.
	FPR float64
	// Seed, if set, makes the calibration repeatable, whatever the order of the images.
	Seed *uint64
	// Progress, if set, is called after each image.
	Progress func()
}

// Calibrate scores clean images, which should be like those that the guard will meet, and must not be ones that a detector was
// fitted on. Copies of one image count once. It streams, keeps every core busy, and stops at the first error.
func Calibrate(ctx context.Context, c Config, clean iter.Seq2[image.Image, error], o CalibrateOptions) (*Calibration, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	if c.Model.Info().ID == "" {
		return nil, errors.New("the model's Info has no ID to bind a calibration to")
	}
	if _, err := checkRate(o.FPR, math.MaxInt); err != nil {
		return nil, err
	}
	type scored struct {
		digest [sha256.Size]byte
		row    []float32
		err    error
	}
	workspaces, rows := make([]workspace, runtime.GOMAXPROCS(0)), map[[sha256.Size]byte][]float32{}
	for s := range par.Ordered(len(workspaces), clean, func(worker int, img image.Image, err error) scored {
		if err != nil {
			return scored{err: err}
		}
		e := workspaces[worker].start(ctx, c, img)
		s := scored{digest: digest(e.Input), row: make([]float32, len(c.Detectors))}
		if o.Seed != nil {
			e.Tape.Seed(nn.SeedFor(*o.Seed, string(s.digest[:])))
		}
		s.err = c.score(e, s.row)
		return s
	}) {
		if s.err != nil {
			return nil, s.err
		}
		if rows[s.digest] = s.row; o.Progress != nil {
			o.Progress()
		}
	}
	if _, err := checkRate(o.FPR, len(rows)); err != nil {
		return nil, err
	}
	cal := &Calibration{binding: bind(c), scores: make([][]float32, len(c.Detectors))}
	for _, key := range slices.SortedFunc(maps.Keys(rows), func(a, b [sha256.Size]byte) int { return bytes.Compare(a[:], b[:]) }) {
		for i, score := range rows[key] {
			cal.scores[i] = append(cal.scores[i], score)
		}
	}
	return cal, nil
}

// digest identifies an image by the 8-bit pixels that the model sees.
func digest(x nn.Tensor) [sha256.Size]byte { return sha256.Sum256(nn.ImageOf(x, 0).Round().Pix) }
