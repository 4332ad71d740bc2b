package neuroshield

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/work"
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
	marks, err := markAll(ctx, m, pairs, shields)
	if err != nil {
		return bare, nil, err
	}
	for i := range shields {
		shielded = append(shielded, marks.accuracy(i+1))
	}
	return marks.accuracy(0), shielded, nil
}

// A mark says whether a model's answers for a pair were right.
type mark struct{ Clean, Attacked bool }

// A markSheet holds marks by pair and then by model, of which the first is the bare one.
type markSheet [][]mark

func markAll(ctx context.Context, m nn.Model, pairs iter.Seq2[Pair, error], shields []*Shield) (markSheet, error) {
	models := []nn.Model{m}
	names := []any{"marks", m}
	for _, s := range shields {
		wrapped, err := s.Wrap(m)
		if err != nil {
			return nil, err
		}
		models = append(models, wrapped)
		names = append(names, s.String())
	}
	return batch.Collect(ctx, named(pairs), batch.Options{}, func(t *nn.Tape, p Pair) ([]mark, error) {
		key := append([]any{p.Clean, p.Adversarial, p.Label}, names...)
		return work.Do(p.work, key, func() ([]mark, error) { return p.marks(t, models) })
	})
}

// marks returns each model's mark for the pair. The first model's answer stands in for a missing label.
func (p Pair) marks(t *nn.Tape, models []nn.Model) (marks []mark, _ error) {
	for _, m := range models {
		clean, cleanErr := nn.Classify(t, m, p.Clean)
		attacked, attackedErr := nn.Classify(t, m, p.Adversarial)
		if err := cmp.Or(cleanErr, attackedErr); err != nil {
			return nil, fmt.Errorf("%s: %w", p.Name, err)
		}
		if p.Label < 0 {
			p.Label = clean.Label
		}
		marks = append(marks, mark{clean.Label == p.Label, attacked.Label == p.Label})
	}
	return marks, nil
}

// count returns the number of pairs whose marks meet a condition.
func (s markSheet) count(meets func(marks []mark) bool) (n int) {
	for _, marks := range s {
		if meets(marks) {
			n++
		}
	}
	return n
}

func (s markSheet) accuracy(model int) Accuracy {
	clean := s.count(func(marks []mark) bool { return marks[model].Clean })
	return Accuracy{len(s), float64(100*clean) / float64(len(s)), float64(100*s.rescued(model)) / float64(len(s))}
}

// rescued counts the attacked images that a model labels correctly.
func (s markSheet) rescued(model int) int {
	return s.count(func(marks []mark) bool { return marks[model].Attacked })
}

// lost counts the clean images that the bare model labels correctly, and another doesn't.
func (s markSheet) lost(model int) int {
	return s.count(func(marks []mark) bool { return marks[0].Clean && !marks[model].Clean })
}
