package kernel

import (
	"fmt"
	"math"
	"testing"
	"time"
)

// The benchmarks run on the path that VITSHIELD_KERNEL selects.

const tokens = 197

// A stopwatch keeps the best time of each part of a benchmark, which is steadier
// on a shared machine than their mean.
type stopwatch map[int]time.Duration

func (w stopwatch) time(part int, f func()) {
	start := time.Now()
	f()
	if took := time.Since(start); w[part] == 0 || took < w[part] {
		w[part] = took
	}
}

func (w stopwatch) seconds() (sum float64) {
	for _, d := range w {
		sum += d.Seconds()
	}
	return sum
}

// measure runs parts in turn, and reports their rate and its share of what the
// instructions alone can do, timed between them.
func measure(b *testing.B, prec Precision, multiplyAdds int, parts ...func()) {
	const peakWords = 100_000
	mult, work, peak := active.multiplier(prec), stopwatch{}, stopwatch{}
	for b.Loop() {
		for i, part := range parts {
			work.time(i, part)
		}
		if mult.peak != nil {
			peak.time(0, func() { mult.peak(peakWords) })
		}
	}
	rate := 2e-9 * float64(multiplyAdds) / work.seconds()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1e3*work.seconds(), "best-ms")
	b.ReportMetric(rate, "Gop/s")
	if mult.peak != nil {
		peakRate := 2e-9 * peakWords * float64(TileRows*mult.strip()*active.arithmetic(prec).perWord()) / peak.seconds()
		b.ReportMetric(peakRate, "peak-Gop/s")
		b.ReportMetric(100*rate/peakRate, "%-of-peak")
	}
}

func random(rows, cols int) Matrix {
	m := dense(rows, cols)
	randomize(m, 1)
	return m
}

// BenchmarkViT runs the 48 products of a ViT's blocks. ViT-B's weights are too
// large for the cache, so they come from memory.
func BenchmarkViT(b *testing.B) {
	for _, width := range []int{192, 384, 768} {
		for _, prec := range availablePrecisions() {
			b.Run(fmt.Sprintf("%d/%s", width, precisionNames[prec]), func(b *testing.B) {
				var s Scratch
				var parts []func()
				values, out := random(4*width, max(width, tokens)).Data, Floats(tokens*4*width)
				var inputs [4]Left

				for range 12 {
					for i, shape := range [][2]int{{3, 1}, {1, 1}, {4, 1}, {1, 4}} {
						n, k := shape[0]*width, shape[1]*width
						p := Product{A: &inputs[i], W: new(Packed), Bias: values[:n], C: Matrix{out, tokens, n, n}}
						if n == width {
							p.Add = Matrix{values, tokens, n, n}
						}
						p.W.Reset(prec, n, k)
						p.A.Reset(p.W, Matrix{values, tokens, k, k})
						p.A.Convert(0, tokens, &s)
						p.W.SetRows(0, Matrix{values, n, k, k}, &s)
						parts = append(parts, func() { p.whole(&s) })
					}
				}
				measure(b, prec, 12*12*width*width*tokens, parts...)
			})
		}
	}
}

// BenchmarkAttention runs both products of one head, with their packing.
func BenchmarkAttention(b *testing.B) {
	for _, size := range []int{32, 64} {
		for _, prec := range []Precision{F32, BF16} {
			b.Run(fmt.Sprintf("%d/%s", size, precisionNames[prec]), func(b *testing.B) {
				var s Scratch
				qkv, scores, out := random(tokens, 3*768), dense(tokens, tokens), dense(tokens, 768)
				head := func(m Matrix, first int) Matrix { return m.Slice(0, tokens, first, first+size) }
				p := Product{A: new(Left), W: new(Packed)}
				finish := func(a, c Matrix) {
					p.A.Reset(p.W, a)
					p.A.Convert(0, tokens, &s)
					p.C = c
					p.whole(&s)
				}
				measure(b, prec, 2*tokens*tokens*size, func() {
					p.W.Reset(prec, tokens, size)
					p.W.SetRows(0, head(qkv, 768), &s)
					finish(head(qkv, 0), scores)
				}, func() {
					p.W.Reset(prec, size, tokens)
					p.W.SetColumns(0, head(qkv, 2*768), &s)
					finish(scores, head(out, 0))
				})
			})
		}
	}
}

// perValue reports the best time that f takes for each value of m.
func perValue(b *testing.B, m Matrix, f func()) {
	best := stopwatch{}
	for b.Loop() {
		best.time(0, f)
	}
	b.ReportMetric(math.Round(1e12*best.seconds()/float64(m.Rows*m.Cols)), "best-ps/value")
}

func BenchmarkConvert(b *testing.B) {
	for _, prec := range availablePrecisions() {
		var s Scratch
		m := random(3*Panel, 768)
		p := newProduct(prec, m, m, &s)
		b.Run("SetRows/"+precisionNames[prec], func(b *testing.B) { perValue(b, m, func() { p.W.SetRows(0, m, &s) }) })
		b.Run("Rows/"+precisionNames[prec], func(b *testing.B) { perValue(b, m, func() { p.W.Rows(0, m, &s) }) })
		b.Run("Left/"+precisionNames[prec], func(b *testing.B) { perValue(b, m, func() { p.A.Convert(0, m.Rows, &s) }) })
	}
}

func BenchmarkRowFunctions(b *testing.B) {
	for _, f := range rowFunctions {
		for _, n := range []int{tokens, 768} {
			x, y, dst := random(64, n), random(64, n), dense(64, n)
			b.Run(fmt.Sprintf("%s/%d", f.name, n), func(b *testing.B) { perValue(b, x, func() { f.run(dst, x, y, y.Row(0)) }) })
		}
	}
}
