// Package survey measures each of a stream of clean images once, in a way that doesn't depend on their order.
package survey

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"image"
	"iter"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/copies"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/nn"
)

// A Plan says how images are measured.
type Plan struct {
	Model nn.Model
	// Measure returns numbers of its own about an image, and about x, which is what the model sees of it.
	Measure func(t *nn.Tape, img image.Image, x nn.Tensor) ([]float32, error)
	// Seed, if set, makes the draws repeatable.
	Seed *uint64
	// Progress, if set, is called after each image, with a total of zero since a stream has none.
	Progress func(stage string, done, total int)
	// Work keeps what was measured. Key lists all that Measure depends on besides the model, the seed and the image.
	Work work.Folder
	Key  []any
}

// A Row is what was measured of one image.
type Row struct {
	// Name is a digest of the 8-bit pixels that the model sees, so the order of names is as good as random.
	Name   string
	Values []float32
	print  copies.Print
}

// Run measures the images on every core, and returns their rows in order of name. Copies of one picture, also
// resized or saved again, give one row. It stops at the first error.
// If see is set, it is shown each image, on any goroutine.
func (p Plan) Run(ctx context.Context, images iter.Seq2[image.Image, error], see func(name string, img image.Image) error) ([]Row, error) {
	info := p.Model.Info()
	if info.ID == "" {
		return nil, errors.New("the model's Info has no ID to bind a calibration to")
	}
	options := batch.Options{Progress: batch.Counter(p.Progress, "scoring clean images", 0)}
	rows, err := batch.Collect(ctx, images, options, func(t *nn.Tape, img image.Image) (row Row, err error) {
		x := t.Input(img, info.Preprocess)
		if err := t.Err(); err != nil {
			return row, err
		}
		seen := nn.ImageOf(x, 0).Round()
		digest := sha256.Sum256(seen.Pix)
		row.Name = hex.EncodeToString(digest[:8])
		if p.Seed != nil {
			t.Seed(nn.SeedFor(*p.Seed, string(digest[:])))
		}
		if row.print, err = copies.Of(seen); err != nil {
			return row, err
		}
		key := append([]any{"survey", p.Model, p.Seed, row.Name, img.Bounds().Size()}, p.Key...)
		row.Values, err = work.Do(p.Work, key, func() ([]float32, error) { return p.Measure(t, img, x) })
		if err == nil && see != nil {
			err = see(row.Name, img)
		}
		return row, err
	})
	slices.SortFunc(rows, func(a, b Row) int { return strings.Compare(a.Name, b.Name) })
	var pictures copies.Set
	return slices.DeleteFunc(rows, func(row Row) bool { return pictures.Add(row.print) }), err
}
