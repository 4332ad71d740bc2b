package nn

import "testing"

// testMask covers five tokens, and reaches into a second word.
func testMask() *Mask {
	m := NewMask(5, 70, 0.25)
	for i, v := range randomTensor(3, 5*70).Data {
		if v > 0.3 {
			m.Set(i/70, i%70)
		}
	}
	return m
}

func TestMaskedScalesThePickedValues(t *testing.T) {
	m, tape := testMask(), NewTape(t.Context())
	for _, tokens := range []int{1, 5, 7, 90} {
		x := randomTensor(1, 3, tokens, 70)
		want := tape.Clone(x).Data
		for i := range want {
			if token := i / 70 % tokens; token < 5 && m.Has(token, i%70) {
				want[i] /= 4
			}
		}
		wantClose(t, "Masked", want, tape.Masked(x, m).Data, 0)
	}
	if tape.Masked(randomTensor(1, 1, 5, 71), m); tape.Err() == nil {
		t.Error("a mask of another width was taken")
	}
}

func TestMaskOnLinear(t *testing.T) {
	var ps Params
	plain := ps.Linear("linear", 70, 9)
	mustLoad(t, &ps, LoadOptions{Precision: F32})
	masked, tape := plain, NewTape(t.Context())
	masked.Mask = testMask()
	x, residual := randomTensor(1, 3, 7, 9), randomTensor(2, 3, 7, 70)
	apart := tape.Masked(tape.Linear(x, plain), masked.Mask)
	wantClose(t, "Linear", apart.Data, tape.Linear(x, masked).Data, 0)
	wantClose(t, "LinearGELU", tape.GELU(apart).Data, tape.LinearGELU(x, masked).Data, 0)
	wantClose(t, "LinearAdd", tape.Add(apart, residual).Data, tape.LinearAdd(x, masked, residual).Data, 0)

	checkGradients(t, func(t *Tape, in []Tensor) Tensor { return t.Masked(in[0], masked.Mask) }, residual)
	checkGradients(t, func(t *Tape, in []Tensor) Tensor { return t.LinearGELU(in[0], masked) }, x)
	checkGradients(t, func(t *Tape, in []Tensor) Tensor { return t.LinearAdd(in[0], masked, in[1]) }, x, residual)
}
