package campaign

import (
	"context"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/labels"
	"github.com/vitshield/vitshield/internal/preflight"
	"github.com/vitshield/vitshield/nn"
)

// CheckInputs reads every image before a campaign starts. Those that are unreadable needn't stop the others, but labels
// that don't fit the model are an error.
func CheckInputs(
	ctx context.Context, m nn.Model, paths []string, o dataset.Options, progress func(stage string, done, total int),
) (unreadable, err error) {
	_, unreadable = preflight.Paths(ctx, paths, o, progress)
	var samples []dataset.Sample
	for s, err := range dataset.Walk(paths, o) {
		if err == nil {
			samples = append(samples, s)
		}
	}
	return unreadable, labels.Check(ctx, m, samples)
}
