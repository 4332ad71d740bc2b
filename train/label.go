package train

import (
	"context"
	"slices"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/labels"
	"github.com/vitshield/vitshield/nn"
)

// LabelWith returns the data with a model's classes, and with its answer for each training image that has no label.
// It refuses labels that don't fit the model.
func (d Data) LabelWith(ctx context.Context, m nn.Model, o Options) (Data, error) {
	info := m.Info()
	if err := labels.Check(ctx, m, slices.Concat(d.Train, d.Test)); err != nil {
		return d, err
	}
	d.Classes, d.Train = info.Classes, slices.Clone(d.Train)
	unlabelled := slices.DeleteFunc(slices.Clone(d.Train), func(s dataset.Sample) bool { return s.Label >= 0 })
	if len(unlabelled) == 0 {
		return d, nil
	}
	answers, err := eachImage(ctx, stage{"labelling", info.Preprocess, []any{m}}, unlabelled, o,
		func(t *nn.Tape, x nn.Tensor, _ int) int {
			answer, err := info.Predict(m.Forward(t, x, nn.Probe{}).Data)
			t.Fail(err)
			return answer.Label
		})
	if err != nil {
		return d, err
	}
	for i := range d.Train {
		if d.Train[i].Label < 0 {
			d.Train[i].Label, answers = answers[0], answers[1:]
		}
	}
	return d, nil
}

// Digest names the pixels of one of the samples that Gather returned.
func (d Data) Digest(s dataset.Sample) string { return d.digests[s.Path] }
