package nn

import (
	"hash/crc32"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// randomTensor returns values in (−1, 1) that depend on the seed.
func randomTensor(seed uint64, shape ...int) Tensor {
	random, data := rand.New(rand.NewPCG(seed, 0)), make([]float32, product(shape))
	for i := range data {
		data[i] = 2*random.Float32() - 1
	}
	return FromSlice(data, shape...)
}

// noiseSource supplies any parameter with values in (−½, ½).
type noiseSource struct{}

func (noiseSource) Check(string, []int) error { return nil }

func (noiseSource) Read(name string, offset int, dst []float32) error {
	for i, v := range randomTensor(uint64(crc32.ChecksumIEEE([]byte(name))), offset+len(dst)).Data[offset:] {
		dst[i] = v / 2
	}
	return nil
}

func mustLoad(t *testing.T, ps *Params, o LoadOptions) {
	t.Helper()
	if err := ps.Load(t.Context(), noiseSource{}, o); err != nil {
		t.Fatal(err)
	}
}

func wantClose(t *testing.T, what string, want, got []float32, margin float64) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, margin)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// weighted reduces y to one number, with weights that differ from value to value.
func weighted(tape *Tape, y Tensor) Tensor {
	return tape.Dot(y.Reshape(len(y.Data)), randomTensor(99, len(y.Data)))
}

// checkGradients compares the gradient of f for each input with central differences. Everything that f didn't pin is recycled
// before Backward, as it is in a model.
func checkGradients(t *testing.T, f func(tape *Tape, in []Tensor) Tensor, inputs ...Tensor) {
	t.Helper()
	tape := NewTape(t.Context())
	watched, derived := make([]Tensor, len(inputs)), make([]Tensor, len(inputs))
	for i, x := range inputs {
		watched[i] = tape.Watch(x)
		derived[i] = tape.Scale(watched[i], 1)
	}
	if err := tape.Backward(tape.Release(Mark{}, weighted(tape, f(tape, derived)))); err != nil {
		t.Fatal(err)
	}
	for i, x := range inputs {
		checkSlopes(t, x.Data, tape.Grad(watched[i]).Data, func(probe *Tape) Tensor { return f(probe, inputs) })
	}
}

// checkSlopes nudges up to 60 of the values, and compares the change in weighted(f) with grad.
func checkSlopes(t *testing.T, values, grad []float32, f func(*Tape) Tensor) {
	t.Helper()
	const step = 1.0 / 256
	tape, largest := NewTape(t.Context()), 0.0
	at := func(i int, v float32) float64 {
		values[i] = v
		tape.Reset(t.Context())
		return float64(weighted(tape, f(tape)).Data[0])
	}
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(values))[:min(60, len(values))] {
		v := values[i]
		want := (at(i, v+step) - at(i, v-step)) / (2 * step)
		values[i], largest = v, max(largest, math.Abs(want))
		if got := float64(grad[i]); !(math.Abs(got-want) <= 2e-3+5e-3*math.Abs(want)) {
			t.Fatalf("slope of value %d of %d = %g, but differences give %g", i, len(values), got, want)
		}
	}
	if largest < 0.01 {
		t.Errorf("every slope is under %g, too small to test anything", largest)
	}
}
