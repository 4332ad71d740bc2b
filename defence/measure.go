package defence

import (
	"context"
	"errors"
	"fmt"
	"image"
	"iter"

	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/nn"
)

// A Case is one picture in one or more versions, such as clean and attacked.
type Case struct {
	// Name is for errors, and keys the draws of a seeded run.
	Name     string
	Versions []image.Image
	// Label is the true label, or −1 for the first defence's answer to the first version.
	Label int
}

// A Score counts one defence's answers for one version of the cases.
type Score struct {
	Images    int `json:"images"`
	Right     int `json:"right"`
	Abstained int `json:"abstained"`
}

// Accuracy returns the percentage of right answers.
func (s Score) Accuracy() float64 { return 100 * float64(s.Right) / float64(s.Images) }

// Measure streams the cases through the defences on every core, and returns scores by defence and then by version.
// Every case must have as many versions as the first. With a nil seed the draws are secret.
func Measure(ctx context.Context, defences []Defence, cases iter.Seq2[Case, error], seed *uint64) ([][]Score, error) {
	if len(defences) == 0 {
		return nil, errors.New("no defence to measure")
	}
	var scores [][]Score
	for a, err := range batch.Map(ctx, cases, batch.Options{}, func(t *nn.Tape, c Case) (answered, error) {
		return c.answer(t, defences, seed)
	}) {
		if err != nil {
			return nil, err
		}
		versions := len(a.Versions)
		for len(scores) < len(defences) {
			scores = append(scores, make([]Score, versions))
		}
		if versions == 0 || versions != len(scores[0]) {
			return nil, fmt.Errorf("%s has %d versions: every case needs the same number, and one at least", a.Name, versions)
		}
		count(scores, a.answers, a.Label)
	}
	if scores == nil {
		return nil, errors.New("no images to measure accuracy on")
	}
	return scores, nil
}

type answered struct {
	Case
	answers [][]int // by defence, and then by version
}

func (c Case) answer(t *nn.Tape, defences []Defence, seed *uint64) (answered, error) {
	a := answered{c, make([][]int, len(defences))}
	for d, defence := range defences {
		for _, img := range c.Versions {
			if seed != nil {
				t.Seed(nn.SeedFor(*seed, c.Name))
			}
			label, err := defence(t, img)
			if err != nil {
				return a, fmt.Errorf("%s: %w", c.Name, err)
			}
			a.answers[d] = append(a.answers[d], label)
		}
	}
	return a, nil
}

func count(scores [][]Score, answers [][]int, label int) {
	if label < 0 {
		label = answers[0][0]
	}
	for d := range answers {
		for v, answer := range answers[d] {
			s := &scores[d][v]
			switch s.Images++; answer {
			case Abstain:
				s.Abstained++
			case label:
				s.Right++
			}
		}
	}
}
