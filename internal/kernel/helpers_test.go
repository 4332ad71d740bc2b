package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

var (
	precisionNames = map[Precision]string{F32: "f32", BF16: "bf16", Int8: "int8", paired: "paired"}
	nan, inf       = float32(math.NaN()), float32(math.Inf(1))
)

func availablePrecisions() []Precision {
	return slices.DeleteFunc([]Precision{F32, BF16, Int8, paired}, func(p Precision) bool { return !available(p) })
}

// onPath runs f with p selected.
func onPath(p *path, f func()) {
	defer func(before *path) { active = before }(active)
	active = p
	f()
}

// eachPath runs a test on every path that this CPU has.
func eachPath(t *testing.T, test func(t *testing.T)) {
	for i, p := range paths {
		if p.supported {
			onPath(&paths[i], func() { t.Run(p.name, test) })
		}
	}
}

func eachPrecision(t *testing.T, test func(t *testing.T, prec Precision)) {
	eachPath(t, func(t *testing.T) {
		for _, prec := range availablePrecisions() {
			t.Run(precisionNames[prec], func(t *testing.T) { test(t, prec) })
		}
	})
}

// guardBits is a NaN, so that reading outside an operand spoils the answer too.
const guardBits, guardWidth = 0x7fc0dead, 19

// guarded returns normally distributed values, unaligned, amid guard values that
// must still be there when the test ends.
func guarded(t *testing.T, seed uint64, rows, cols int) Matrix {
	stride := cols + guardWidth
	whole := Matrix{make([]float32, (rows+2)*stride), rows + 2, stride, stride}
	fill(whole, math.Float32frombits(guardBits))
	m := whole.Slice(1, rows+1, 1, cols+1)
	randomize(m, seed)
	t.Cleanup(func() {
		fill(m, math.Float32frombits(guardBits))
		for i, x := range whole.Data {
			if math.Float32bits(x) != guardBits {
				t.Fatalf("%d by %d: row %d, column %d was overwritten", rows, cols, i/stride-1, i%stride-1)
			}
		}
	})
	return m
}

func fill(m Matrix, x float32) {
	for i := range m.Rows {
		for j := range m.Row(i) {
			m.Row(i)[j] = x
		}
	}
}

func randomize(m Matrix, seed uint64) {
	r := rand.New(rand.NewPCG(seed, 0))
	for i := range m.Rows {
		for j := range m.Row(i) {
			m.Row(i)[j] = float32(r.NormFloat64())
		}
	}
}

func dense(rows, cols int) Matrix { return Matrix{Floats(rows * cols), rows, cols, cols} }

func clone(m Matrix) Matrix {
	c := dense(m.Rows, m.Cols)
	copyMatrix(c, m)
	return c
}

func at(m Matrix, i, j int) float64 { return float64(m.Data[i*m.Stride+j]) }

func finite(x float64) bool { return x-x == 0 }

// expect compares each value with want, to a tolerance that is absolute below 1
// and relative above.
func expect(t *testing.T, what string, got Matrix, tolerance float64, want func(i, j int) float64) {
	t.Helper()
	for i := range got.Rows {
		for j := range got.Cols {
			g, w := at(got, i, j), want(i, j)
			if near := math.Abs(g-w) <= tolerance*max(1, math.Abs(w)); !near {
				t.Fatalf("%s, %d by %d: [%d,%d] is %v, want %v", what, got.Rows, got.Cols, i, j, g, w)
			}
		}
	}
}

func expectSame(t *testing.T, what string, got, want Matrix) {
	t.Helper()
	expect(t, what, got, 0, func(i, j int) float64 { return at(want, i, j) })
}

// newProduct packs w and converts a, as a caller does.
func newProduct(prec Precision, a, w Matrix, s *Scratch) *Product {
	p := &Product{A: new(Left), W: new(Packed), C: dense(a.Rows, w.Rows)}
	p.W.Reset(prec, w.Rows, w.Cols)
	p.W.SetRows(0, w, s)
	p.A.Reset(p.W, a)
	p.A.Convert(0, a.Rows, s)
	return p
}

func (p *Product) whole(s *Scratch) Matrix {
	p.Block(0, p.C.Rows, 0, p.C.Cols, s)
	return p.C
}

func multiply(prec Precision, a, w Matrix) Matrix {
	var s Scratch
	return newProduct(prec, a, w, &s).whole(&s)
}
