package kernel

import (
	"math"
	"testing"
)

// pairedCases change normally distributed operands into the kinds that could cost the paired kernels digits.
var pairedCases = map[string]func(a, w Matrix){
	"normal":         func(_, _ Matrix) {},
	"positive":       func(a, _ Matrix) { eachValue(a, func(_, _ int, x float32) float32 { return 3 + x*x }) },
	"tiny gradients": func(a, _ Matrix) { Scale(a.Data, a.Data, 1e-33) },
	"huge values":    func(a, _ Matrix) { Scale(a.Data, a.Data, 1e30) },
	"uneven rows": func(a, w Matrix) {
		for _, m := range []Matrix{a, w} {
			eachValue(m, func(i, _ int, x float32) float32 { return x * powerOfTwo(-i%50) })
		}
	},
	"an outlying channel": func(a, _ Matrix) {
		eachValue(a.Slice(0, a.Rows, 7, 8), func(_, _ int, x float32) float32 { return 1e4 * x })
	},
}

func eachValue(m Matrix, change func(i, j int, x float32) float32) {
	for i := range m.Rows {
		for j, x := range m.Row(i) {
			m.Row(i)[j] = change(i, j, x)
		}
	}
}

// productError is the root mean square of the errors, each relative to the lengths of its two rows.
func productError(prec Precision, a, w Matrix) float64 {
	c, squares := multiply(prec, a, w), 0.0
	for i := range c.Rows {
		for j := range c.Cols {
			x, y := a.Row(i), w.Row(j)
			miss := at(c, i, j) - dot64(x, y)
			squares += miss * miss / dot64(x, x) / dot64(y, y)
		}
	}
	return math.Sqrt(squares / float64(c.Rows*c.Cols))
}

func TestPairedIsAboutAsExactAsF32(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		if !available(paired) {
			t.Skip("no paired kernels")
		}
		for name, change := range pairedCases {
			a, w := random(24, 1000), dense(64, 1000)
			randomize(w, 2)
			change(a, w)
			plain, got := productError(F32, a, w), productError(paired, a, w)
			t.Logf("%s: %.2g against %.2g", name, got, plain)
			if near := got < 3*plain; !near {
				t.Errorf("%s: the error is %.2g, against %.2g in the plain product", name, got, plain)
			}
		}
	})
}

func TestPairedKeepsZerosAndWeightsExactly(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		var s Scratch
		a, w := random(3, 400), random(390, 400) // large enough to be paired
		clear(a.Row(1))
		clear(w.Row(2))
		w.Row(3)[5] = math.SmallestNonzeroFloat32
		p := Product{A: new(Left), W: new(Packed), C: dense(a.Rows, w.Rows)}
		p.W.ResetWeights(F32, w.Rows, w.Cols)
		p.W.SetRows(0, w, &s)
		p.A.Reset(p.W, a)
		p.A.Convert(0, a.Rows, &s)
		c := p.whole(&s)
		expectSame(t, "row of zeros", c.Slice(1, 2, 0, c.Cols), dense(1, c.Cols))
		expectSame(t, "column of zeros", c.Slice(0, c.Rows, 2, 3), dense(c.Rows, 1))
		_, weights := stored(&p, &s)
		expectSame(t, "weights", weights, w)
	})
}
