package nn

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// attentionStep is a small computation that uses the heavy ops, forward and backward.
func attentionStep(t *testing.T, p Precision) func(*Tape) []float32 {
	var ps Params
	norm, qkv, proj := ps.Norm("norm", 64, 1e-6), ps.Linear("qkv", 192, 64), ps.Linear("proj", 64, 64)
	mustLoad(t, &ps, LoadOptions{Precision: p})
	input, attention := randomTensor(1, 2, 50, 64), Attention{Heads: 4, Precision: p}
	return func(tape *Tape) []float32 {
		tape.Reset(t.Context())
		x := tape.Watch(input)
		h := tape.Linear(tape.LayerNorm(x, norm), qkv)
		if err := tape.Backward(tape.LinearGELU(tape.Mix(tape.ScoresSoftmax(h, attention), h, attention), proj)); err != nil {
			t.Fatal(err)
		}
		return tape.Grad(x).Data
	}
}

func TestResultsIgnoreTheNumberOfThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(7))
	for _, p := range []Precision{F32, BF16, Int8} {
		step, tape := attentionStep(t, p), NewTape(t.Context())
		tape.SetThreads(1)
		want := slices.Clone(step(tape))
		for _, threads := range []int{2, 3, 7} {
			tape.SetThreads(threads)
			wantClose(t, p.String(), want, step(tape), 0)
		}
	}
}

func TestAWarmTapeAllocatesNothing(t *testing.T) {
	step, tape := attentionStep(t, Auto), NewTape(t.Context())
	if n := testing.AllocsPerRun(20, func() { step(tape) }); n > 0 {
		t.Errorf("%v allocations a step", n)
	}
}

func TestReleaseKeepsOnlyWhatIsNeeded(t *testing.T) {
	tape := NewTape(t.Context())
	x := tape.Zeros(100)
	kept := tape.Keep(tape.Shift(x, 7))
	mark := tape.Mark()
	for range 50 {
		x = tape.Release(mark, tape.Shift(tape.Shift(x, 1), 1))
	}
	if x.Data[0] != 100 || kept.Data[0] != 7 || len(tape.live) != 3 {
		t.Errorf("result %v, kept %v, %d live buffers; want 100, 7 and 3", x.Data[0], kept.Data[0], len(tape.live))
	}
}

func TestIdleMemoryIsDropped(t *testing.T) {
	tape := NewTape(t.Context())
	tape.Zeros(1 << 16)
	for range idleResets + 1 {
		tape.Reset(t.Context())
	}
	if n := len(tape.arena.free); n != 0 {
		t.Errorf("%d size classes remain", n)
	}
}

func TestBackwardIsRepeatable(t *testing.T) {
	tape := NewTape(t.Context())
	x := tape.Watch(FromSlice([]float32{3}, 1))
	square := tape.Keep(tape.Mul(x, x))
	for _, factor := range []float32{2, 5} {
		if err := tape.Backward(tape.Scale(square, factor)); err != nil {
			t.Fatal(err)
		}
		wantClose(t, "input", []float32{6 * factor}, tape.Grad(x).Data, 0)
		wantClose(t, "activation", []float32{factor}, tape.Grad(square).Data, 0)
	}
}

func TestAMissingGradientIsAnError(t *testing.T) {
	for name, loss := range map[string]func(*Tape, Tensor) Tensor{
		"untracked": func(t *Tape, x Tensor) Tensor { return t.Clone(x) },
		"opaque":    func(t *Tape, x Tensor) Tensor { return t.Add(x, t.Custom(t.Clone(x), nil, x)) },
	} {
		tape := NewTape(t.Context())
		if err := tape.Backward(loss(tape, tape.Watch(tape.Zeros(2)))); !errors.Is(err, ErrNotDifferentiable) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestCancellationLastsUntilReset(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	tape := NewTape(ctx)
	cancel()
	if err := tape.Backward(tape.GELU(tape.Watch(tape.Zeros(4)))); !errors.Is(err, context.Canceled) {
		t.Errorf("Backward: %v", err)
	}
	if tape.Reset(t.Context()); tape.Err() != nil {
		t.Errorf("after Reset: %v", tape.Err())
	}
}

func TestDrawsAreSecretUnlessSeeded(t *testing.T) {
	tape := NewTape(t.Context())
	draw := func(name string) uint64 {
		if tape.Reset(t.Context()); name != "" {
			tape.Seed(SeedFor(1, name))
		}
		return tape.Rand().Uint64()
	}
	a, secret, again, b, otherSecret := draw("a"), draw(""), draw("a"), draw("b"), draw("")
	if a != again || a == b || secret == otherSecret || secret == a {
		t.Errorf("draws: %d, %d again, %d for another name, %d and %d unseeded", a, again, b, secret, otherSecret)
	}
}

type editedSource struct {
	noiseSource
	value float32
}

func (s editedSource) Read(name string, offset int, dst []float32) error {
	defer func() { dst[len(dst)-1] = s.value }()
	return s.noiseSource.Read(name, offset, dst)
}

func TestIDFollowsValuesNotPrecision(t *testing.T) {
	load := func(src Source, p Precision) (string, error) {
		var ps Params
		ps.Linear("linear", 130, 8)
		err := ps.Load(t.Context(), src, LoadOptions{Precision: p})
		return ps.ID(), err
	}
	plain, _ := load(noiseSource{}, F32)
	quantised, _ := load(noiseSource{}, Int8)
	edited, _ := load(editedSource{value: .1}, F32)
	if plain != quantised || plain == edited {
		t.Errorf("IDs: %s, %s quantised, %s edited", plain, quantised, edited)
	}
	if _, err := load(editedSource{value: float32(math.NaN())}, Int8); err == nil || !strings.Contains(err.Error(), "linear.bias holds NaN") {
		t.Errorf("loading NaN: %v", err)
	}
}
