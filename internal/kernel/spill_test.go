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

func TestOnlyTheExcessSpills(t *testing.T) {
	for _, c := range []struct{ weights, kept twoWords }{
		{twoWords{127, -127, 64, 64, 1, -1, -64, -64}, twoWords{127, -127, 64, 64, 1, -1, -64, -64}},
		{twoWords{127, 0, 0, 0, 0, 2, 0, 0}, twoWords{126, 0, 0, 0, 0, 2, 0, 0}},
		{twoWords{0, 0, -32, -32, 0, 0, -32, -35}, twoWords{0, 0, -32, -32, 0, 0, -32, -32}},
		{twoWords{127, 126, 0, 0, 0, 0, 0, 0}, twoWords{63, 65, 0, 0, 0, 0, 0, 0}},
	} {
		got := c.weights
		takeSpills(nil, got[:], 0)
		if got != c.kept {
			t.Errorf("of %v, %v is kept, want %v", c.weights, got, c.kept)
		}
	}
}

func TestCoarseWeightsNeedNoSpills(t *testing.T) {
	for _, k := range []int{3, 12, 101, 4*blockWords + 21} {
		a, w := dense(55, k), edgeWeights(70, k)
		fill(a, 1) // the largest activation, which overflows wherever the weights break the rule
		eachPath(t, func(t *testing.T) {
			var s Scratch
			p := &Product{A: new(Left), W: new(Packed), C: dense(a.Rows, w.Rows)}
			p.W.ResetCoarse(w.Rows, k)
			p.W.SetRows(0, w, &s)
			p.A.Reset(p.W, a)
			p.A.Convert(0, a.Rows, &s)
			storedA, storedW := stored(p, &s)
			for i := range w.Rows {
				for j, weight := range w.Row(i) {
					// At worst four weights of 127 share 126 steps.
					if gap := storedW.Row(i)[j] - weight; max(gap, -gap) > 4*127/126.0/2 {
						t.Fatalf("the weight %v is stored as %v", weight, weight+gap)
					}
				}
			}
			expect(t, "product", p.whole(&s), 1e-2, func(i, j int) float64 { return dot64(storedA.Row(i), storedW.Row(j)) })
		})
	}
}
