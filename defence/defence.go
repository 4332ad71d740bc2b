// Package defence holds the rivals and controls that NeuroShield is compared with, and measures their accuracy side by side.
//
// A [Defence] is any way to label an image. [Of] makes one from a model, which may be shielded, adversarially fine-tuned or wrapped
// by [JPEG], and [Smoothing.Defence] from randomized smoothing.
package defence

import (
	"context"
	"errors"
	"fmt"
	"image"
	"iter"
	"runtime"

	"github.com/vitshield/vitshield/internal/par"
	"github.com/vitshield/vitshield/nn"
)

// Abstain is the label of a defence that declines to answer. It never counts as right.
const Abstain = -1

// A Defence labels an image, and leaves nothing on the tape. It must be safe for concurrent use, with a tape for each goroutine.
type Defence func(t *nn.Tape, img image.Image) (label int, err error)

// Of returns the defence that takes a model's answer as it is.
func Of(m nn.Model) Defence {
	return func(t *nn.Tape, img image.Image) (int, error) {
		p, err := nn.Classify(t, m, img)
		return p.Label, err
	}
}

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

// Measure streams the cases through the defences on every core, and returns scores by defence and then by version. Every case must
// have as many versions as the first. With a nil seed the draws are secret.
func Measure(ctx context.Context, defences []Defence, cases iter.Seq2[Case, error], seed *uint64) ([][]Score, error) {
	if len(defences) == 0 {
		return nil, errors.New("no defence to measure")
	}
	type outcome struct {
		Case
		answers [][]int
		err     error
	}
	var scores [][]Score
	tapes := make([]nn.Tape, runtime.GOMAXPROCS(0))
	for o := range par.Ordered(len(tapes), cases, func(worker int, c Case, err error) outcome {
		if err != nil {
			return outcome{err: err}
		}
		answers, err := c.answers(ctx, &tapes[worker], defences, seed)
		return outcome{c, answers, err}
	}) {
		if o.err != nil {
			return nil, o.err
		}
		for len(scores) < len(defences) {
			scores = append(scores, make([]Score, len(o.Versions)))
		}
		if len(o.Versions) == 0 || len(o.Versions) != len(scores[0]) {
			return nil, fmt.Errorf("%s has %d versions: every case needs the same number, and one at least", o.Name, len(o.Versions))
		}
		count(scores, o.answers, o.Label)
	}
	if scores == nil {
		return nil, errors.New("no images to measure accuracy on")
	}
	return scores, nil
}

func (c Case) answers(ctx context.Context, t *nn.Tape, defences []Defence, seed *uint64) ([][]int, error) {
	answers := make([][]int, len(defences))
	for d, defence := range defences {
		for _, img := range c.Versions {
			if t.Reset(ctx); seed != nil {
				t.Seed(nn.SeedFor(*seed, c.Name))
			}
			label, err := defence(t, img)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.Name, err)
			}
			answers[d] = append(answers[d], label)
		}
	}
	return answers, nil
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
