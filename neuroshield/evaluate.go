package neuroshield

import (
	"context"
	"image"
	"iter"

	"github.com/vitshield/vitshield/defence"
	"github.com/vitshield/vitshield/nn"
)

// Accuracy is the percentage of right answers for each side of some pairs.
type Accuracy struct {
	Pairs    int     `json:"pairs"`
	Clean    float64 `json:"clean"`
	Attacked float64 `json:"attacked"`
}

// Evaluate returns the accuracy of the bare model m, and of m under each shield. Give it pairs that no shield was fitted on.
func Evaluate(ctx context.Context, m nn.Model, pairs iter.Seq2[Pair, error], shields ...*Shield) (bare Accuracy, shielded []Accuracy, err error) {
	defences := []defence.Defence{defence.Of(m)}
	for _, s := range shields {
		wrapped, err := s.Wrap(m)
		if err != nil {
			return bare, nil, err
		}
		defences = append(defences, defence.Of(wrapped))
	}
	scores, err := defence.Measure(ctx, defences, func(yield func(defence.Case, error) bool) {
		n := 0
		for p, err := range pairs {
			if n++; !yield(defence.Case{Name: p.name(n), Versions: []image.Image{p.Clean, p.Adversarial}, Label: p.Label}, err) {
				return
			}
		}
	}, nil)
	if err != nil {
		return bare, nil, err
	}
	for _, s := range scores {
		shielded = append(shielded, Accuracy{s[0].Images, s[0].Accuracy(), s[1].Accuracy()})
	}
	return shielded[0], shielded[1:], nil
}
