package neuroshield

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
)

// counting counts the passes that are for a gradient.
type counting struct {
	nn.Model
	passes atomic.Int64
}

func (m *counting) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	if x.Tracked() {
		m.passes.Add(1)
	}
	return m.Model.Forward(t, x, p)
}

func TestSweepEqualsSeparateFits(t *testing.T) {
	for _, rule := range []Rule{Union, Attribution} {
		m := &counting{Model: testmodel.NewViT()}
		o := SweepOptions{Base: testOptions(), Depths: []int{2, 3}, Pairs: []int{1, 3, 9}, Percents: []float64{20}, Alphas: []float32{0}}
		o.Base.Rule = rule
		r, err := Sweep(t.Context(), m, pairsFrom(0, 3), pairsFrom(3, 2), o)
		noError(t, err)
		wantClose(t, "passes with a gradient", int64(6), m.passes.Load(), 0)
		wantClose(t, "trials", 2*2*2+2, len(r.Trials), 0)
		wantClose(t, "the last layers", []int{1, 2}, r.Trials[9].Layers, 0)
		wantClose(t, "the base", fitted(t, m, o.Base).String(), r.Base.Shield.String(), 0)
		for _, trial := range []Trial{r.Trials[0], r.Trials[7], r.Trials[8], r.Trials[9]} {
			alone := o.Base
			alone.Layers, alone.Percent, alone.Alpha = trial.Layers, trial.Percent, trial.Alpha
			s, err := Fit(t.Context(), m, pairsFrom(0, int64(trial.Pairs)), alone)
			noError(t, err)
			bare, shielded, err := Evaluate(t.Context(), m, pairsFrom(3, 2), s)
			noError(t, err)
			wantClose(t, fmt.Sprintf("%+v", trial), []any{s.String(), bare, shielded[0]}, []any{trial.Shield.String(), r.Bare, trial.Accuracy}, 0)
		}
	}
}

func TestBestKeepsToTheLimit(t *testing.T) {
	r := SweepResult{Bare: Accuracy{100, 90, 10}}
	for _, a := range []Accuracy{{100, 90, 10}, {100, 85, 50}, {100, 86, 50}, {100, 80, 70}} {
		r.Trials = append(r.Trials, Trial{Accuracy: a})
	}
	for limit, want := range map[float64]*Trial{0: nil, 5: &r.Trials[2], 10: &r.Trials[3]} {
		if got := r.best(limit); got != want {
			t.Errorf("within %v points: got %+v, want %+v", limit, got, want)
		}
	}
}
