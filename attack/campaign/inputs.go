package campaign

import (
	"context"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/labels"
	"github.com/vitshield/vitshield/nn"
)

// CheckInputs reads every image before a campaign starts. It returns a problem for each that can't be read, which
// needn't stop the others, and an error if their labels don't fit the model.
func CheckInputs(
	ctx context.Context, m nn.Model, paths []string, o dataset.Options, progress func(stage string, done, total int),
) (unreadable []error, err error) {
	var samples []dataset.Sample
	o.Context = ctx
	for s, err := range dataset.Walk(paths, o) {
		if err != nil {
			unreadable = append(unreadable, err)
		} else {
			samples = append(samples, s)
		}
	}
	read := func(_ *nn.Tape, s dataset.Sample) (struct{}, error) {
		_, err := s.Open()
		return struct{}{}, err
	}
	counter := batch.Counter(progress, "reading", len(samples))
	for _, err := range batch.Map(ctx, batch.Of(samples), batch.Options{Progress: counter}, read) {
		if err != nil {
			unreadable = append(unreadable, err)
		}
	}
	return unreadable, labels.Check(ctx, m, samples)
}
