package kernel

import (
	"fmt"
	"math"
	"sync"
	"testing"
)

// shapes have every width of kernel, short tiles, and ragged and blocked inner dimensions.
var shapes = []struct{ m, n, k int }{
	{1, 1, 1}, {2, 16, 2}, {3, 32, 3}, {4, 48, 4}, {5, 64, 7}, {6, 17, 64}, {7, 40, 147},
	{13, 197, 32}, {12, 64, 197}, {8, 70, 769}, {2, 5, 1537}, {7, 17, 3077}, {33, 48, 128}, {69, 80, 70},
}

// stored returns the values that the operands stand for once converted.
func stored(p *Product, s *Scratch) (a, w Matrix) {
	a, w = clone(p.A.source), dense(p.W.n, p.W.k)
	p.W.Rows(0, w, s)
	for i := range a.Rows {
		for j := range a.Cols {
			switch active.arithmetic(p.A.prec) {
			case BF16:
				a.Row(i)[j] = fromBF16(toBF16(a.Row(i)[j]))
			case Int8:
				q := int32(view[int8](p.A.words.Row(i))[j])
				if active.multiplier(Int8).unsigned {
					q &= 0xff
				}
				a.Row(i)[j] = p.A.scales[i] * float32(q-view[int32](p.A.offsets.Data)[i])
			}
		}
	}
	return a, w
}

func dot64(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i]) * float64(b[i])
	}
	return sum
}

func TestProduct(t *testing.T) {
	eachPrecision(t, func(t *testing.T, prec Precision) {
		var s Scratch
		for _, shape := range shapes {
			m, n, k := shape.m, shape.n, shape.k
			a, w, bias, add := guarded(t, 1, m, k), guarded(t, 2, n, k), guarded(t, 3, 1, n), guarded(t, 4, m, n)
			p := newProduct(prec, a, w, &s)
			p.C = guarded(t, 5, m, n)

			storedA, storedW := stored(p, &s)
			rounding := map[Precision]float64{BF16: 1.0 / 256, Int8: 0.02}[prec]
			expect(t, "stored A", storedA, rounding, func(i, j int) float64 { return at(a, i, j) })
			expect(t, "stored W", storedW, rounding, func(i, j int) float64 { return at(w, i, j) })

			expect(t, fmt.Sprint(shape), p.whole(&s), 4e-6*math.Sqrt(float64(k)), func(i, j int) float64 {
				return dot64(storedA.Row(i), storedW.Row(j))
			})
			plain := clone(p.C)
			p.Bias, p.Add = bias.Row(0), add
			expect(t, "with bias and addend", p.whole(&s), 2e-5, func(i, j int) float64 {
				return at(plain, i, j) + at(bias, 0, j) + at(add, i, j)
			})
			separate := p.C
			p.C = add
			expectSame(t, "added in place", p.whole(&s), separate)
		}
	})
}

func TestATransposedOperandGivesTheSameProduct(t *testing.T) {
	eachPrecision(t, func(t *testing.T, prec Precision) {
		if prec.scaled() {
			return
		}
		var s Scratch
		for _, shape := range shapes {
			a, w, at := guarded(t, 1, shape.m, shape.k), guarded(t, 2, shape.n, shape.k), guarded(t, 3, shape.k, shape.m)
			Transpose(at, a)
			p := newProduct(prec, dense(shape.m, shape.k), w, &s)
			p.A.ResetTransposed(p.W, at)
			p.A.Convert(0, shape.m/2, &s)
			p.A.Convert(shape.m/2, shape.m, &s)
			expectSame(t, fmt.Sprint(shape), p.whole(&s), multiply(prec, a, w))
		}
	})
}

func TestSplitsAgreeAndRunConcurrently(t *testing.T) {
	eachPrecision(t, func(t *testing.T, prec Precision) {
		const m, n, k = 11, 133, 801
		a, w := guarded(t, 1, m, k), guarded(t, 2, n, k)
		p := Product{A: new(Left), W: new(Packed), C: guarded(t, 3, m, n)}
		p.W.Reset(prec, n, k)
		p.A.Reset(p.W, a)
		rows := []int{0, 1, 8, m}
		var wg sync.WaitGroup
		for i := range 3 {
			wg.Go(func() { p.A.Convert(rows[i], rows[i+1], new(Scratch)) })
			wg.Go(func() { p.W.SetRows(i*Panel, w.Slice(i*Panel, min((i+1)*Panel, n), 0, k), new(Scratch)) })
		}
		wg.Wait()
		for i := range 3 {
			for col := 0; col < n; col += Panel {
				wg.Go(func() { p.Block(rows[i], rows[i+1], col, min(col+Panel, n), new(Scratch)) })
			}
		}
		wg.Wait()
		expectSame(t, "in pieces", p.C, multiply(prec, a, w))
	})
}

func TestReusedStorageLeavesNoTrace(t *testing.T) {
	eachPrecision(t, func(t *testing.T, prec Precision) {
		var s Scratch
		spoiled := dense(70, 70)
		for _, byColumns := range []bool{false, true} {
			for _, k := range []int{1, 33, 34} {
				fill(spoiled, nan)
				p := newProduct(prec, spoiled, spoiled, &s)
				for _, storage := range [][]float32{p.A.storage, p.W.words, s.words} {
					fill(vector(storage), math.Float32frombits(0x7fc17fc1))
				}
				a, w := guarded(t, 1, 7, k), guarded(t, 2, 69, k)
				p.A.Reset(p.W, a)
				p.A.Convert(0, a.Rows, &s)
				p.W.Reset(prec, w.Rows, k)
				if wt := guarded(t, 3, k, w.Rows); byColumns {
					Transpose(wt, w)
					p.W.SetColumns(0, wt, &s)
				} else {
					p.W.SetRows(0, w, &s)
				}
				p.C = dense(a.Rows, w.Rows)
				expectSame(t, fmt.Sprint("by columns: ", byColumns), p.whole(&s), multiply(prec, a, w))
			}
		}
	})
}

func TestInt8IsTheSameOnEveryPath(t *testing.T) {
	a, w := guarded(t, 1, 9, 3101), guarded(t, 2, 21, 3101)
	// The extremes, which would saturate sums of pairs in 16 bits.
	for i, x := range []float32{1, -1} {
		fill(a.Slice(i, i+1, 0, a.Cols), x)
		fill(w.Slice(i, i+1, 0, w.Cols), x)
	}
	var want Matrix
	onPath(&portable, func() { want = multiply(Int8, a, w) })
	expect(t, "extremes", want.Slice(0, 2, 0, 2), 1e-4, func(i, j int) float64 { return dot64(a.Row(i), w.Row(j)) })
	eachPath(t, func(t *testing.T) { expectSame(t, "product", multiply(Int8, a, w), want) })
}

func TestProductKeepsNonFiniteValues(t *testing.T) {
	eachPrecision(t, func(t *testing.T, prec Precision) {
		for _, bad := range []float32{nan, inf, -inf} {
			for _, place := range []int{0, 17, 34} {
				a, w := guarded(t, 1, 3, 35), guarded(t, 2, 4, 35)
				a.Row(1)[place], w.Row(2)[place] = bad, bad
				a.Row(0)[place], w.Row(0)[place] = 0, 0 // zero must not hide it
				c := multiply(prec, a, w)
				for i := range c.Rows {
					for j := range c.Cols {
						if finite(at(c, i, j)) != (i != 1 && j != 2) {
							t.Fatalf("%v at %d: [%d,%d] is %v", bad, place, i, j, at(c, i, j))
						}
					}
				}
			}
		}
	})
}

func TestWarmCallsAllocateNothing(t *testing.T) {
	eachPrecision(t, func(t *testing.T, prec Precision) {
		var s Scratch
		a, w, c := guarded(t, 1, 7, 33), guarded(t, 2, 69, 33), dense(7, 69)
		p := newProduct(prec, a, w, &s)
		allocations := testing.AllocsPerRun(3, func() {
			p.W.Reset(prec, w.Rows, w.Cols)
			p.W.SetRows(0, w, &s)
			p.W.Rows(0, w, &s)
			p.A.Reset(p.W, a)
			p.A.Convert(0, a.Rows, &s)
			onStack := Product{A: p.A, W: p.W, C: c}
			onStack.whole(&s)
			Softmax(c, c, 1)
			Add(c.Data, c.Data, c.Data)
		})
		if allocations != 0 {
			t.Errorf("%v allocations", allocations)
		}
	})
}

func TestMistakesPanicBeforeAssemblyRuns(t *testing.T) {
	var s Scratch
	product := func(change func(p *Product)) func() {
		return func() {
			p := newProduct(F32, dense(6, 8), dense(64, 8), &s)
			change(p)
			p.whole(&s)
		}
	}
	short := Matrix{make([]float32, 63), 4, 16, 16}
	for name, mistake := range map[string]func(){
		"short output":      product(func(p *Product) { p.C.Data = p.C.Data[1:] }),
		"short bias":        product(func(p *Product) { p.Bias = make([]float32, 63) }),
		"small addend":      product(func(p *Product) { p.Add = dense(5, 64) }),
		"other precision":   product(func(p *Product) { p.A.Reset(&Packed{prec: Int8}, dense(6, 8)) }),
		"other inner size":  product(func(p *Product) { p.A.Reset(p.W, dense(6, 9)) }),
		"rows past the end": product(func(p *Product) { p.Block(0, 7, 0, 64, &s) }),
		"inside a panel":    product(func(p *Product) { p.Block(0, 6, 16, 64, &s) }),
		"too many weights":  product(func(p *Product) { p.W.SetRows(0, dense(65, 8), &s) }),
		"overlapping rows":  func() { new(Left).Reset(new(Packed), Matrix{short.Data, 4, 16, 8}) },
		"short input":       func() { GELU(dense(4, 16), short) },
		"negative stride":   func() { GELU(dense(4, 16), Matrix{short.Data, 4, 16, -16}) },
		"short gain":        func() { LayerNorm(dense(1, 16), dense(1, 16), Floats(15), Floats(16), 1) },
		"unequal lengths":   func() { Dot(Floats(17), Floats(16)) },
		"short integers":    func() { QuantizeRow(make([]int8, 15, 16), Floats(16)) },
		"not transposed":    func() { Transpose(dense(4, 16), dense(4, 16)) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			mistake()
		})
	}
}
