package nn

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A toy is a two-layer classifier of 21 examples, wide enough for several panels.
type toy struct {
	params        Params
	hidden, final Linear
	noise         float32
}

const toyExamples = 21

func newToy(t *testing.T, p Precision) *toy {
	m := new(toy)
	m.hidden, m.final = m.params.Linear("hidden", 70, 5), m.params.Linear("final", 3, 70)
	mustLoad(t, &m.params, LoadOptions{Precision: p, Trainable: true})
	return m
}

func (m *toy) loss(t *Tape, items []int) Tensor {
	labels := t.Ints(len(items))
	for i, item := range items {
		labels[i] = item % 3
	}
	x := t.Shift(t.Gather(randomTensor(5, toyExamples, 5), items), m.noise*t.Rand().Float32())
	return t.CrossEntropy(t.Linear(t.LinearGELU(x, m.hidden), m.final), labels)
}

func (m *toy) fit(ctx context.Context, o FitOptions) error {
	return Fit(ctx, &m.params, toyExamples, m.loss, o)
}

func (m *toy) mustFit(t *testing.T, o FitOptions) (values []float32) {
	t.Helper()
	if err := m.fit(t.Context(), o); err != nil {
		t.Fatal(err)
	}
	for _, p := range m.params.All() {
		values = append(values, p.data...)
	}
	return values
}

func toyOptions() FitOptions {
	o := DefaultFitOptions(0.02)
	o.Epochs, o.Batch, o.Chunk, o.Adam.Decay = 4, 8, 3, 0.1
	return o
}

func TestFitLearnsAndRenewsTheID(t *testing.T) {
	for _, p := range []Precision{F32, BF16} {
		m, o := newToy(t, p), toyOptions()
		var losses []float64
		o.Epochs, o.Batch, o.Progress = 150, toyExamples, func(p Progress) { losses = append(losses, p.Loss) }
		before := m.params.ID()
		m.mustFit(t, o)
		if len(losses) != 150 || losses[149] > losses[0]/10 {
			t.Errorf("%v: loss went from %g to %g in %d steps", p, losses[0], losses[len(losses)-1], len(losses))
		}
		again := newToy(t, p)
		if err := again.params.Load(t.Context(), &m.params, LoadOptions{}); err != nil {
			t.Fatal(err)
		}
		if id := m.params.ID(); id == before || id != again.params.ID() {
			t.Errorf("%v: ID %s, from %s; the same values load as %s", p, id, before, again.params.ID())
		}
	}
}

func TestFitShufflesEveryEpoch(t *testing.T) {
	m, seen := newToy(t, F32), []int{}
	loss := func(t *Tape, items []int) Tensor {
		seen = append(seen, items...)
		return m.loss(t, items)
	}
	if err := Fit(t.Context(), &m.params, toyExamples, loss, toyOptions()); err != nil {
		t.Fatal(err)
	}
	if len(seen) != 4*toyExamples || slices.Equal(seen[:toyExamples], seen[toyExamples:2*toyExamples]) {
		t.Errorf("four epochs saw %v", seen)
	}
	for epoch := range slices.Chunk(seen, toyExamples) {
		if len(slices.Compact(slices.Sorted(slices.Values(epoch)))) != toyExamples {
			t.Errorf("an epoch saw %v", epoch)
		}
	}
}

func TestChunksDoNotChangeTheResult(t *testing.T) {
	whole := toyOptions()
	whole.Chunk = whole.Batch
	wantClose(t, "weights", newToy(t, F32).mustFit(t, whole), newToy(t, F32).mustFit(t, toyOptions()), 1e-4)
}

func TestFrozenParametersStay(t *testing.T) {
	m, fresh, o := newToy(t, F32), newToy(t, F32), toyOptions()
	o.Frozen = func(p *Param) bool { return p == m.hidden.Weight }
	m.mustFit(t, o)
	wantClose(t, "frozen", fresh.hidden.Weight.data, m.hidden.Weight.data, 0)
	if slices.Equal(fresh.final.Weight.data, m.final.Weight.data) {
		t.Error("the other weights did not move")
	}
}

// stopAt runs until a step, and returns options that resume from there.
func stopAt(t *testing.T, m *toy, step int) FitOptions {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o := toyOptions()
	o.State = filepath.Join(t.TempDir(), "state")
	stopping := o
	stopping.Progress = func(p Progress) {
		if p.Step == step {
			cancel()
		}
	}
	if err := m.fit(ctx, stopping); !errors.Is(err, context.Canceled) {
		t.Fatalf("a cancelled run gave %v", err)
	}
	return o
}

func TestResumeEqualsAnUninterruptedRun(t *testing.T) {
	noisy := func() *toy {
		m := newToy(t, BF16)
		m.noise = 0.3
		return m
	}
	want := noisy().mustFit(t, toyOptions())
	for _, step := range []int{1, 3, 7} {
		o, first := stopAt(t, noisy(), step), 0
		o.Progress = func(p Progress) {
			if first == 0 {
				first = p.Step
			}
		}
		if diff := cmp.Diff(want, noisy().mustFit(t, o)); diff != "" || first != step+1 {
			t.Errorf("stopped after step %d, went on at %d:\n%s", step, first, diff)
		}
	}
}

func TestStateIsSavedOnTheWay(t *testing.T) {
	o, steps := toyOptions(), 0
	o.State, o.SaveEvery, o.Progress = filepath.Join(t.TempDir(), "state"), 0, func(Progress) { steps++ }
	want := newToy(t, F32).mustFit(t, o)
	wantClose(t, "weights from the state alone", want, newToy(t, F32).mustFit(t, o), 0)
	if steps != 12 {
		t.Errorf("both runs took %d steps, want the first one's 12", steps)
	}
}

func TestResumeRefusesAnotherRun(t *testing.T) {
	saved := stopAt(t, newToy(t, F32), 2)
	for want, change := range map[string]func(*toy, *FitOptions){
		"seed":             func(_ *toy, o *FitOptions) { o.Seed++ },
		"epochs":           func(_ *toy, o *FitOptions) { o.Epochs++ },
		"optimiser":        func(_ *toy, o *FitOptions) { o.Adam.Rate /= 2 },
		"data":             func(_ *toy, o *FitOptions) { o.Data = "others" },
		"starting weights": func(m *toy, _ *FitOptions) { m.mustFit(t, toyOptions()) },
		"cut": func(_ *toy, o *FitOptions) {
			whole, _ := os.ReadFile(o.State)
			o.State += "-cut"
			if err := os.WriteFile(o.State, whole[:len(whole)/2], 0o600); err != nil {
				t.Fatal(err)
			}
		},
	} {
		m, o := newToy(t, F32), saved
		change(m, &o)
		if err := m.fit(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestNaNLossIsAnError(t *testing.T) {
	m := newToy(t, F32)
	before := m.params.ID()
	m.noise = float32(math.NaN())
	if err := m.fit(t.Context(), toyOptions()); !errors.Is(err, ErrDiverged) || m.params.ID() != before {
		t.Errorf("got %v, and weights %s from %s", err, m.params.ID(), before)
	}
}

func TestFitRefuses(t *testing.T) {
	for want, change := range map[string]func(*toy, *FitOptions){
		"at least 1":    func(_ *toy, o *FitOptions) { o.Batch = 0 },
		"learning rate": func(_ *toy, o *FitOptions) { o.Adam.Rate = float32(math.NaN()) },
		"weight decay":  func(_ *toy, o *FitOptions) { o.Adam.Decay = -1 },
		"warm-up":       func(_ *toy, o *FitOptions) { o.Warmup = 10 },
		"int8":          func(m *toy, _ *FitOptions) { *m = *newToy(t, Int8) },
		"trainable":     func(m *toy, _ *FitOptions) { m.final.Weight.data = nil },
	} {
		m, o := newToy(t, F32), toyOptions()
		change(m, &o)
		if err := m.fit(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestADamagedStateIsRefused(t *testing.T) {
	o := stopAt(t, newToy(t, F32), 2)
	whole, err := os.ReadFile(o.State)
	if err != nil {
		t.Fatal(err)
	}
	flipped := slices.Clone(whole)
	flipped[len(flipped)-4] ^= 1
	for name, file := range map[string][]byte{
		"a value":            flipped,
		"the step":           bytes.Replace(whole, []byte(`"step":"2"`), []byte(`"step":"3"`), 1),
		"the checksum's key": bytes.Replace(whole, []byte("checksum"), []byte("checksun"), 1),
	} {
		if err := os.WriteFile(o.State, file, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := newToy(t, F32).fit(t.Context(), o); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
