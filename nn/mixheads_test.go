package nn

import "testing"

func TestMixHeads(t *testing.T) {
	x, weight, bias := FromSlice([]float32{1, 2, 10, 20}, 1, 2, 1, 2), FromSlice([]float32{1, 2, 3, 4}, 2, 2), FromSlice([]float32{0, 100}, 2)
	wantClose(t, "MixHeads", []float32{21, 42, 143, 186}, NewTape(t.Context()).MixHeads(x, weight, bias).Data, 0)
	checkGradients(t, func(tape *Tape, in []Tensor) Tensor { return tape.MixHeads(in[0], in[1], in[2]) },
		randomTensor(1, 2, 3, 4, 5), randomTensor(2, 3, 3), randomTensor(3, 3))
}
