package kernel

import (
	"math/rand/v2"
	"testing"
)

// edgeWeights are whole numbers whose sums fall on both sides of narrowLimit.
func edgeWeights(rows, cols int) Matrix {
	choices := []float32{0, 0, 1, -1, 2, -2, 32, -32, 63, -63, 64, -64, 65, -65, 127, -127}
	r, w := rand.New(rand.NewPCG(1, 2)), dense(rows, cols)
	for i := range rows {
		for j := range cols {
			w.Row(i)[j] = choices[r.IntN(len(choices))]
		}
		w.Row(i)[r.IntN(cols)] = 127 // makes the scale 1
	}
	return w
}

func TestSpillsKeepEveryWeightAndEverySum(t *testing.T) {
	for _, k := range []int{3, 8, 12, 101, 4*blockWords + 21} {
		a, w := dense(55, k), edgeWeights(70, k)
		r := rand.New(rand.NewPCG(3, 4))
		for i := range a.Data {
			a.Data[i] = float32(min(r.IntN(4), 1)) // mostly the largest activation
		}
		var want Matrix
		onPath(&portable, func() { want = multiply(Int8, a, w) })
		eachPath(t, func(t *testing.T) {
			var s Scratch
			p := newProduct(Int8, a, w, &s)
			expectSame(t, "product", p.whole(&s), want)
			_, weights := stored(p, &s)
			expectSame(t, "weights", weights, w)
		})
	}
}

func TestOnlyWeightsThatCouldOverflowSpill(t *testing.T) {
	for _, c := range []struct {
		weights [8]int8
		spills  int
	}{
		{[8]int8{127, -127, 64, 64, 1, -1, -64, -64}, 0},
		{[8]int8{127, 0, 0, 0, 0, 2, 0, 0}, 1},
		{[8]int8{0, 0, -32, -32, 0, 0, -32, -33}, 1},
		{[8]int8{127, 127, -127, -127, 127, 127, -127, -127}, 6},
	} {
		block := dense(2, 1)
		copy(view[int8](block.Data), c.weights[:])
		if got := takeSpills(nil, block); len(got) != c.spills {
			t.Errorf("%v spills %v, want %d of them", c.weights, got, c.spills)
		}
	}
}
