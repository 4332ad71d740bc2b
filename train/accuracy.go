package train

import (
	"cmp"
	"context"
	"slices"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/labels"
	"github.com/vitshield/vitshield/nn"
)

// TestSteps is the number of steps of PGD that Accuracy takes, however few training took.
const TestSteps = 20

// A Score is the share of some test images that a classifier labels correctly.
type Score struct {
	Accuracy float64 `json:"accuracy"`
	// Attacked is the accuracy under PGD, after adversarial training.
	Attacked *float64 `json:"adversarial_accuracy,omitempty"`
}

// A ClassScore is the score on the test images of one class.
type ClassScore struct {
	Label  int    `json:"label"`
	Name   string `json:"name"`
	Images int    `json:"images"`
	Score
}

// Accuracy returns the share of the samples that m labels correctly, both as they are and, unless eps is zero, after
// PGD within that L∞ budget. The attack's draws are the same on every call.
func Accuracy(
	ctx context.Context, m nn.Model, samples []dataset.Sample, eps float32, pass Pass,
) (clean, attacked float64, err error) {
	outcomes, err := examine(ctx, m, samples, Options{Eps: eps, Pass: pass})
	if err != nil {
		return 0, 0, err
	}
	s := scoreOf(outcomes, true)
	return s.Accuracy, *s.Attacked, nil
}

// An outcome says whether the answers for an image of a class were right.
type outcome struct {
	Label           int
	Clean, Attacked bool
}

func examine(ctx context.Context, m nn.Model, samples []dataset.Sample, o Options) ([]outcome, error) {
	info := m.Info()
	if len(info.Classes) == 0 {
		return nil, nn.ErrHeadless
	}
	if err := checkLabels(samples, info.Classes); err != nil {
		return nil, err
	}
	testing := stage{"testing", info.Preprocess, []any{m, o.Eps}}
	return eachImage(ctx, testing, samples, o, func(t *nn.Tape, x nn.Tensor, label int) outcome {
		isRight := func(x nn.Tensor) bool {
			answer, err := info.Predict(m.Forward(t, x, nn.Probe{}).Data)
			t.Fail(cmp.Or(t.Err(), err))
			return answer.Label == label
		}
		right := isRight(x)
		if !right || o.Eps == 0 {
			return outcome{label, right, right}
		}
		adversarial := t.Clone(x)
		t.Fail(pgd(o.Eps, TestSteps).Perturb(t, adversarial, m, x, []int{label}))
		return outcome{label, true, isRight(adversarial)}
	})
}

func scoreOf(outcomes []outcome, attacked bool) Score {
	var clean, robust float64
	for _, o := range outcomes {
		if o.Clean {
			clean++
		}
		if o.Attacked {
			robust++
		}
	}
	s := Score{Accuracy: clean / float64(len(outcomes))}
	if attacked {
		s.Attacked = new(robust / float64(len(outcomes)))
	}
	return s
}

// scoresByClass has a score for each class that has test images.
func scoresByClass(outcomes []outcome, classes []string, attacked bool) (scores []ClassScore) {
	byClass := make([][]outcome, len(classes))
	for _, o := range outcomes {
		byClass[o.Label] = append(byClass[o.Label], o)
	}
	for label, own := range byClass {
		if len(own) > 0 {
			scores = append(scores, ClassScore{label, classes[label], len(own), scoreOf(own, attacked)})
		}
	}
	return scores
}

// checkNumbering refuses labels that are meant as the model's own classes, but are numbered otherwise. A model that is
// merely wrong passes, since it is about to be trained.
func checkNumbering(ctx context.Context, m nn.Model, samples []dataset.Sample, o Options) error {
	step := max(1, len(samples)/labels.Enough)
	var some []dataset.Sample
	for next := range slices.Chunk(samples, step) {
		some = append(some, next[0])
	}
	s := stage{"checking labels", m.Info().Preprocess, []any{m}}
	pairs, err := eachImage(ctx, s, some, o, func(t *nn.Tape, x nn.Tensor, label int) labels.Pair {
		return labels.Pair{Label: label, Answer: nn.Argmax(m.Forward(t, x, nn.Probe{}).Data)}
	})
	pairs = slices.DeleteFunc(pairs, func(p labels.Pair) bool { return p.Label < 0 })
	return cmp.Or(err, labels.Renumbered(m.Info(), pairs))
}
