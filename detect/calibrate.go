package detect

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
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

	// Surrogates are other classifiers, of any classes, from which a fit learns what a transferred attack looks like.
	// Give a convolutional one and a transformer: a fit without them misses most such attacks.
	Surrogates []nn.Model
	// FitProgress, if set, is called after each image that a fit has attacked.
	FitProgress func(done, total int)
}

// Calibrate scores clean images, which should be like those that the guard will meet, and must not be ones that a detector was
// fitted on. Copies of one image count once. It streams, keeps every core busy, and stops at the first error.
func Calibrate(ctx context.Context, c Config, clean iter.Seq2[image.Image, error], o CalibrateOptions) (*Calibration, error) {
	return calibrate(ctx, c, clean, o, nil)
}

// calibrate passes over the images whose names are in seen.
func calibrate(ctx context.Context, c Config, clean iter.Seq2[image.Image, error], o CalibrateOptions, seen []string) (*Calibration, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	rows := map[string][]float32{}
	err := survey(ctx, c, clean, o, func(e *Evidence, name string) ([]float32, error) {
		if slices.Contains(seen, name) {
			return nil, nil
		}
		row := make([]float32, len(c.Detectors))
		return row, c.score(e, row)
	}, func(name string, row []float32) {
		if row != nil {
			rows[name] = row
		}
	})
	if err != nil {
		return nil, err
	}
	if _, err := checkRate(o.FPR, len(rows)); err != nil {
		return nil, err
	}
	return calibrationOf(c, rows), nil
}

func calibrationOf(c Config, rows map[string][]float32) *Calibration {
	cal := &Calibration{binding: bind(c), scores: make([][]float32, len(c.Detectors))}
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		for i, score := range rows[name] {
			cal.scores[i] = append(cal.scores[i], score)
		}
	}
	return cal
}

// survey measures images on every core, and hands each result to keep on the caller's goroutine. An image's name is made from
// the 8-bit pixels that the model sees, so it is as good as random, and its copies share it.
func survey[T any](ctx context.Context, c Config, images iter.Seq2[image.Image, error], o CalibrateOptions,
	measure func(e *Evidence, name string) (T, error), keep func(name string, value T)) error {
	if c.Model.Info().ID == "" {
		return errors.New("the model's Info has no ID to bind a calibration to")
	}
	if _, err := checkRate(o.FPR, math.MaxInt); err != nil {
		return err
	}
	type measured struct {
		name  string
		value T
		err   error
	}
	workspaces := make([]workspace, runtime.GOMAXPROCS(0))
	for m := range par.Ordered(len(workspaces), images, func(worker int, img image.Image, err error) measured {
		if err != nil {
			return measured{err: err}
		}
		e := workspaces[worker].start(ctx, c, img)
		if err := e.Tape.Err(); err != nil {
			return measured{err: err}
		}
		digest := sha256.Sum256(nn.ImageOf(e.Input, 0).Round().Pix)
		if o.Seed != nil {
			e.Tape.Seed(nn.SeedFor(*o.Seed, string(digest[:])))
		}
		m := measured{name: hex.EncodeToString(digest[:8])}
		m.value, m.err = measure(e, m.name)
		return m
	}) {
		if m.err != nil {
			return m.err
		}
		if keep(m.name, m.value); o.Progress != nil {
			o.Progress()
		}
	}
	return nil
}
