// Package labels notices true labels that don't fit a model, and names the likely cause. With such labels the model seems
// wrong on nearly every image, so nothing is attacked, and the figures that follow mean nothing.
package labels

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/stats"
	"github.com/vitshield/vitshield/nn"
)

// Enough is the number of images that tells labels that fit from those that don't.
const Enough = 48

// ErrMisfit is what [Check] and [Diagnose] wrap.
var ErrMisfit = errors.New("the labels don't fit the model")

// A Pair is an image's true label, and the model's answer for it.
type Pair struct{ Label, Answer int }

// Check classifies some of the labelled samples, spread evenly over the list, and diagnoses the answers. Give it clean images
// only. It passes over a file that it can't read, and leaves that for the caller to report.
func Check(ctx context.Context, m nn.Model, samples []dataset.Sample) error {
	labelled := slices.DeleteFunc(slices.Clone(samples), func(s dataset.Sample) bool { return s.Label < 0 })
	n := min(len(labelled), Enough)
	classify := func(t *nn.Tape, i int) (Pair, error) {
		sample := labelled[i*len(labelled)/n]
		img, err := sample.Open()
		if err != nil {
			return Pair{}, err
		}
		p, err := nn.Classify(t, m, img)
		return Pair{sample.Label, p.Label}, err
	}
	var pairs []Pair
	for pair, err := range batch.Map(ctx, batch.Indices(n), batch.Options{}, classify) {
		if err == nil {
			pairs = append(pairs, pair)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return Diagnose(m.Info(), pairs)
}

// Diagnose returns an error if another numbering explains the model's answers on clean images far better than the labels do,
// or if the model is hardly ever right.
func Diagnose(info nn.Info, pairs []Pair) error {
	if err := cmp.Or(Renumbered(info, pairs), explain(pairs, []renumbering{reordering(info, pairs)})); err != nil {
		return err
	}
	right := agreeing(pairs, asGiven)
	if _, atBest := stats.Interval(right, len(pairs)); atBest >= 0.25 && (right > 0 || len(pairs) < 8) {
		return nil
	}
	wrong := pairs[slices.IndexFunc(pairs, func(p Pair) bool { return p.Label != p.Answer })]
	return misfit(pairs, fmt.Sprintf("They may be meant for another model, or the images may be attacked already: "+
		"one labelled %q looks like %q", info.ClassName(wrong.Label), info.ClassName(wrong.Answer)))
}

// Renumbered is Diagnose for images that may be attacked. It looks only for slips in the numbering, and not at all with two
// classes, where an attack looks just like one.
func Renumbered(info nn.Info, pairs []Pair) error {
	if len(info.Classes) <= 2 {
		return nil
	}
	return explain(pairs, slips(info))
}

func explain(pairs []Pair, guesses []renumbering) error {
	for _, r := range guesses {
		if n := agreeing(pairs, r.class); n >= 2*agreeing(pairs, asGiven)+3 && 2*n > len(pairs) {
			return misfit(pairs, fmt.Sprintf("%s. It would then be right on %d", r.cause, n))
		}
	}
	return nil
}

func misfit(pairs []Pair, cause string) error {
	return fmt.Errorf("%w: it is right on %d of %d images. %s", ErrMisfit, agreeing(pairs, asGiven), len(pairs), cause)
}

func asGiven(label int) int { return label }

func agreeing(pairs []Pair, class func(label int) int) (n int) {
	for _, p := range pairs {
		if class(p.Label) == p.Answer {
			n++
		}
	}
	return n
}

// A renumbering is a guess at the class that each label was meant for.
type renumbering struct {
	cause string
	class func(label int) int
}

// slips lists the usual mistakes in numbering.
func slips(info nn.Info) []renumbering {
	asText := make([]string, len(info.Classes))
	for i := range asText {
		asText[i] = strconv.Itoa(i)
	}
	slices.Sort(asText)
	return []renumbering{
		{"They seem to count from 1, and its classes count from 0: subtract 1 from each",
			func(label int) int { return label - 1 }},
		{"It seems to have one more class in front, such as a background: add 1 to each",
			func(label int) int { return label + 1 }},
		{
			"It seems to have been trained on folders sorted as text (0, 1, 10, 11, 2): name its classes in that order in its config.json",
			func(label int) int { return slices.Index(asText, strconv.Itoa(label)) },
		},
	}
}

// reordering pairs labels with the answers that they often get, one to one, the commonest pair first.
func reordering(info nn.Info, pairs []Pair) (r renumbering) {
	counts := map[Pair]int{}
	for _, p := range pairs {
		counts[p]++
	}
	var usual []Pair
	for _, p := range slices.SortedStableFunc(slices.Values(pairs), func(a, b Pair) int { return counts[b] - counts[a] }) {
		if counts[p] < 2 || slices.ContainsFunc(usual, func(u Pair) bool { return u.Label == p.Label || u.Answer == p.Answer }) {
			continue
		}
		usual = append(usual, p)
		if r.cause == "" && p.Label != p.Answer {
			r.cause = fmt.Sprintf("Its classes seem to be in another order, since images labelled %q look like %q: "+
				"correct the labels, or its config.json", info.ClassName(p.Label), info.ClassName(p.Answer))
		}
	}
	r.class = func(label int) int {
		if i := slices.IndexFunc(usual, func(u Pair) bool { return u.Label == label }); i >= 0 {
			return usual[i].Answer
		}
		return -1
	}
	return r
}
