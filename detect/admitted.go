package detect

import (
	"fmt"
	"image"
	"iter"
	"slices"

	"github.com/vitshield/vitshield/internal/survey"
)

// asShown yields clean images as a check will score them.
func asShown(images iter.Seq2[image.Image, error]) iter.Seq2[image.Image, error] {
	return func(yield func(image.Image, error) bool) {
		for img, err := range images {
			if err == nil {
				img = AsShown(img)
			}
			if !yield(img, err) {
				return
			}
		}
	}
}

// unlessBlocked returns a measure that gives no values for an image that the policy blocks.
func (s *Screen) unlessBlocked(measure func(*Evidence) ([]float32, error)) func(*Evidence) ([]float32, error) {
	return func(e *Evidence) ([]float32, error) {
		values, err := measure(e)
		if err != nil || len(s.labels) == 0 {
			return values, err
		}
		if s.Blocks(e.View(nil, 0).Logits.Data) {
			values = nil
		}
		return values, e.Tape.Err()
	}
}

// unseen drops the rows of the images that a fit has learned from, since those must not set a threshold.
func unseen(rows []survey.Row, seen []string) []survey.Row {
	return slices.DeleteFunc(rows, func(row survey.Row) bool { return slices.Contains(seen, row.Name) })
}

// admitted returns the rows that set the threshold, or an error if they are too few for the rate.
func (o CalibrateOptions) admitted(rows []survey.Row, isBlocked func(survey.Row) bool) ([]survey.Row, error) {
	kept := slices.DeleteFunc(slices.Clone(rows), isBlocked)
	_, err := checkRate(o.FPR, len(kept))
	if blocked := len(rows) - len(kept); err != nil && blocked > 0 {
		err = fmt.Errorf("%w (%d others don't count, because the policy blocks them)", err, blocked)
	}
	return kept, err
}
