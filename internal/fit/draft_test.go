package fit

import (
	"errors"
	"testing"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/internal/survey"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
)

func TestOnlyModelsThatSurviveRoundingAreDrafted(t *testing.T) {
	if !kernel.Native(kernel.Int8) {
		t.Skip("this path makes no drafts")
	}
	m := testmodel.NewViT()
	var sources []source
	for _, img := range testmodel.Images(trialSources, 1) {
		sources = append(sources, source{image: img})
	}
	// The second model is the first with its rounding errors multiplied. At zero, its draft fails.
	for magnified, want := range map[float32]bool{1: true, 1000: false, 0: false} {
		p := Plan{Plan: survey.Plan{Model: m}}
		p.Outputs = func(values []float32) [][]float32 { return [][]float32{values[:len(values)/2], values[len(values)/2:]} }
		p.Features = func(tape *nn.Tape, x nn.Tensor, _ int) ([]float32, error) {
			own, exact := m.Forward(tape, x, nn.Probe{}), m.Forward(nn.NewTape(t.Context()), x, nn.Probe{})
			if magnified == 0 && own.Data[0] != exact.Data[0] {
				return nil, errors.New("not finite")
			}
			second := tape.Add(exact, tape.Scale(tape.Sub(own, exact), magnified))
			return append([]float32(nil), tape.Concat(1, own, second).Data...), nil
		}
		if got, err := p.draftsWell(t.Context(), sources); got != want || err != nil {
			t.Errorf("with errors times %g, draftsWell = %v, %v", magnified, got, err)
		}
	}
}
