package neuroshield

import (
	"context"
	"fmt"
	"image"
	"iter"

	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/nn"
)

// Accuracy is the percentage of right answers for each side of some pairs.
type Accuracy struct {
	Pairs    int     `json:"pairs"`
	Clean    float64 `json:"clean"`
	Attacked float64 `json:"attacked"`
}

// Evaluate returns the accuracy of the bare model m, and of m under each shield. Give it pairs that no shield was
// fitted on.
func Evaluate(
	ctx context.Context, m nn.Model, pairs iter.Seq2[Pair, error], shields ...*Shield,
) (bare Accuracy, shielded []Accuracy, err error) {
	models := []nn.Model{m}
	for _, s := range shields {
		wrapped, err := s.Wrap(m)
		if err != nil {
			return bare, nil, err
		}
		models = append(models, wrapped)
	}
	marks, err := batch.Collect(ctx, named(pairs), batch.Options{}, func(t *nn.Tape, p Pair) ([]mark, error) {
		return p.marks(t, models)
	})
	if err != nil {
		return bare, nil, err
	}
	all := make([]Accuracy, len(models))
	for i := range all {
		var right mark
		for _, ofPair := range marks {
			right[0] += ofPair[i][0]
			right[1] += ofPair[i][1]
		}
		n := len(marks)
		all[i] = Accuracy{n, float64(100*right[0]) / float64(n), float64(100*right[1]) / float64(n)}
	}
	return all[0], all[1:], nil
}

// A mark counts right answers for clean images, and then for attacked ones.
type mark [2]int

// marks returns each model's mark for the pair. The first model's answer stands in for a missing label.
func (p Pair) marks(t *nn.Tape, models []nn.Model) ([]mark, error) {
	marks := make([]mark, len(models))
	for i, m := range models {
		for side, img := range []image.Image{p.Clean, p.Adversarial} {
			answer, err := nn.Classify(t, m, img)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", p.Name, err)
			}
			if p.Label < 0 {
				p.Label = answer.Label
			}
			if answer.Label == p.Label {
				marks[i][side]++
			}
		}
	}
	return marks, nil
}
