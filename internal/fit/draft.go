package fit

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"github.com/vitshield/vitshield/nn"
)

const (
	trialSources = 8
	// mostDraftError is the squared error that a draft may have, as a share of the variance between images.
	mostDraftError = 0.1
)

// draftsWell reports whether the examples may be made and measured as drafts (see nn.Tape.SetDraft), which saves about
// a third of the time. Rounding ruins some models, so it is tried on a few sources first. Thresholds never come from drafts.
func (p Plan) draftsWell(ctx context.Context, sources []source) (bool, error) {
	if len(sources) < trialSources {
		return false, nil
	}
	exact, err := p.answers(ctx, sources[:trialSources], false)
	if err != nil {
		return false, err
	}
	drafts, err := p.answers(ctx, sources[:trialSources], true)
	if err != nil {
		return false, ctx.Err() // only the draft failed
	}
	for model := range exact {
		if !(relativeError(exact[model], drafts[model]) <= mostDraftError) {
			return false, nil
		}
	}
	return true, nil
}

// answers returns each model's output for each source, under the same draws in every call.
func (p Plan) answers(ctx context.Context, sources []source, draft bool) (map[int][][]float32, error) {
	t, answers := nn.NewTape(ctx), map[int][][]float32{}
	for _, s := range sources {
		t.Reset(ctx)
		t.Seed(nn.Seed{})
		t.SetDraft(draft)
		values, err := p.Features(t, t.Input(s.image, p.Model.Info().Preprocess), noLabel)
		if err != nil {
			return nil, err
		}
		for model, output := range p.Outputs(values) {
			answers[model] = append(answers[model], output)
		}
	}
	return answers, nil
}

// relativeError sets the differences between two sets of rows against the differences among the first.
func relativeError(rows, others [][]float32) float64 {
	var difference mat.Dense
	difference.Sub(dense(rows), dense(others))
	spread, _ := centred(rows)
	ratio := difference.Norm(2) / spread.Norm(2)
	return ratio * ratio
}
