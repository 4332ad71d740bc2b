package kernel

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
)

// portable is the path for any CPU, and the definition of what the others compute.
var portable = path{
	name:      "portable",
	supported: true,
	vectorRoutines: vectorRoutines{
		lanes:     1,
		transpose: transposeGo, widen: widenGo, bounds: boundsGo, quantize: quantizeGo, sumBytes: sumBytesGo,
		softmax: softmaxGo, softmaxBack: softmaxBackGo,
		layerNorm: layerNormGo, layerNormBack: layerNormBackGo,
		gelu: geluGo, geluBack: geluBackGo,
		relu: reluGo, reluBack: reluBackGo, swish: swishGo, swishBack: swishBackGo, larger: largerGo,
		clamp: clampGo, stepBySign: stepBySignGo,
		scaleWhere: scaleWhereGo, scaleWhereAdd: scaleWhereGo,
		add: addGo, sub: subGo, mul: mulGo, scale: scaleGo, axpy: axpyGo, dot: dotGo,
	},
	multipliers: [precisions]multiplier{
		F32:  {kernels: []func(*stripJob){multiplyF32Go, multiplyF32Go, multiplyF32Go, multiplyF32Go}},
		Int8: {kernels: []func(*stripJob){multiplyInt8Go}},
	},
	roundRows: roundRowsGo,
	pairRows:  pairRowsGo,
}

// multiplyF32Go gives Sgemm one tile at a time, for which it starts no goroutines.
func multiplyF32Go(job *stripJob) {
	w := job.w
	for row := 0; row < job.c.Rows; row += TileRows {
		a := job.a.Slice(row, min(row+TileRows, job.c.Rows), 0, job.a.Cols)
		tile := Matrix{job.tile[:], a.Rows, w.Cols, w.Cols}
		clear(tile.Data)
		gonum.Implementation{}.Sgemm(blas.NoTrans, blas.NoTrans, a.Rows, w.Cols, a.Cols,
			1, a.Data, max(a.Stride, a.Cols), w.Data, w.Stride, 1, tile.Data, tile.Stride)
		for i := range a.Rows {
			for k, x := range a.Row(i) {
				if x == 0 { // Sgemm skips these, and would hide a NaN weight
					axpyGo(tile.Row(i), w.Row(k), 0)
				}
			}
			job.finishRow(row+i, tile.Row(i))
		}
	}
}

// multiplyInt8Go rounds as the assembly does, so that all paths agree to the bit.
func multiplyInt8Go(job *stripJob) {
	out := job.tile[:job.w.Cols]
	zeros, colSums := view[int32](job.rowOffsets), view[int32](job.colSums)
	for i := range job.c.Rows {
		var sums [tileColumns]int32
		a := view[int8](job.a.Row(i))
		for k := range job.a.Cols {
			a0, a1, a2, a3 := int32(a[4*k]), int32(a[4*k+1]), int32(a[4*k+2]), int32(a[4*k+3])
			w := (*[4 * len(sums)]int8)(view[int8](job.w.Row(k)))
			for j := range sums {
				sums[j] += a0*int32(w[4*j]) + a1*int32(w[4*j+1]) + a2*int32(w[4*j+2]) + a3*int32(w[4*j+3])
			}
		}
		for j := range out {
			out[j] = float32(sums[j]-zeros[i]*colSums[j]) * job.rowScales[i] * job.colScales[j]
		}
		job.finishRow(i, out)
	}
}

func (job *stripJob) finishRow(i int, sums []float32) {
	addGo(sums, sums, job.bias)
	if job.add.Data != nil {
		addGo(sums, sums, job.add.Row(i))
	}
	copy(job.c.Row(i), sums)
}

func transposeGo(dst, src Matrix) {
	if src.empty() {
		return
	}
	words := view[int32](dst.Data)
	for i := range src.Rows {
		for j, x := range view[int32](src.Row(i)) {
			words[j*dst.Stride+i] = x
		}
	}
}

// toBF16 rounds as VCVTNEPS2BF16 does.
func toBF16(x float32) uint16 {
	const sign, exponent, quiet = 0x8000, 0x7f800000, 0x40
	bits := math.Float32bits(x)
	switch {
	case x != x:
		return uint16(bits>>16) | quiet
	case bits&exponent == 0:
		return uint16(bits>>16) & sign
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

func fromBF16(x uint16) float32 { return math.Float32frombits(uint32(x) << 16) }

// roundRowsGo rounds each row to bf16, and fills its last word with zero.
func roundRowsGo(dst, src Matrix) {
	for i := range src.Rows {
		out := view[uint16](dst.Row(i))
		out[len(out)-1] = 0
		for j, x := range src.Row(i) {
			out[j] = toBF16(x)
		}
	}
}

// pairRowsGo rounds rows 2i and 2i+1 to bf16 and interleaves them as row i. An
// odd last row is paired with zeros.
func pairRowsGo(dst, src Matrix) {
	clear(dst.Row(dst.Rows - 1))
	for i := range src.Rows {
		out := view[uint16](dst.Row(i / 2))
		for j, x := range src.Row(i) {
			out[2*j+i%2] = toBF16(x)
		}
	}
}

// widenGo undoes pairRowsGo.
func widenGo(dst, src Matrix) {
	for i := range src.Rows {
		pairs, even, odd := view[uint16](src.Row(i)), dst.Row(2*i), dst.Row(2*i+1)
		for j := range even {
			even[j], odd[j] = fromBF16(pairs[2*j]), fromBF16(pairs[2*j+1])
		}
	}
}

func boundsGo(ranges []rowRange, src Matrix) {
	for i := range src.Rows {
		var r rowRange
		for _, v := range src.Row(i) {
			r = rowRange{min(r.lo, v), max(r.hi, v)}
		}
		ranges[i] = r
	}
}

// quantizeGo keeps the low byte of each integer, so it serves unsigned ones too.
func quantizeGo(dst []int8, stride int, src Matrix, grids []grid) {
	for i := range src.Rows {
		g, out := grids[i], dst[i*stride:]
		for j, v := range src.Row(i) {
			out[j] = int8(int32(math.RoundToEven(float64(min(v*g.inverse, g.limit)))) + g.zero)
		}
	}
}

func sumBytesGo(words []float32) (sum int32) {
	for _, q := range view[int8](words) {
		sum += int32(q)
	}
	return sum
}

func softmaxGo(dst, src Matrix, scale float32) {
	for i := range src.Rows {
		out, top, sum := dst.Row(i), float32(math.Inf(-1)), 0.0
		for _, x := range src.Row(i) {
			top = max(top, x)
		}
		for j, x := range src.Row(i) {
			e := math.Exp(float64(scale * (x - top)))
			out[j] = float32(e)
			sum += e
		}
		scaleGo(out, out, float32(1/sum))
	}
}

func softmaxBackGo(dst, probs, grad Matrix, scale float32) {
	for i := range dst.Rows {
		out, p, g := dst.Row(i), probs.Row(i), grad.Row(i)
		mean := dotGo(p, g)
		for j := range out {
			out[j] = scale * p[j] * (g[j] - mean)
		}
	}
}

// moments returns the mean of x and the inverse of its standard deviation.
func moments(x []float32, eps float32) (mean, inverse float32) {
	var sum, squares float64
	for _, v := range x {
		sum += float64(v)
	}
	mean = float32(sum / float64(len(x)))
	for _, v := range x {
		squares += float64(v-mean) * float64(v-mean)
	}
	return mean, float32(1 / math.Sqrt(squares/float64(len(x))+float64(eps)))
}

func layerNormGo(dst, src Matrix, gain, bias []float32, eps float32) {
	for i := range src.Rows {
		out := dst.Row(i)
		mean, inverse := moments(src.Row(i), eps)
		for j, x := range src.Row(i) {
			out[j] = (x-mean)*inverse*gain[j] + bias[j]
		}
	}
}

func layerNormBackGo(dst, src, grad Matrix, gain []float32, eps float32) {
	for i := range src.Rows {
		out, x, g := dst.Row(i), src.Row(i), grad.Row(i)
		mean, inverse := moments(x, eps)
		var sum, along float64
		for j := range x {
			sum += float64(g[j] * gain[j])
			along += float64(g[j] * gain[j] * (x[j] - mean) * inverse)
		}
		shift, slope := float32(sum/float64(len(x))), float32(along/float64(len(x)))
		for j := range x {
			out[j] = (float32(g[j]*gain[j]) - shift - (x[j]-mean)*inverse*slope) * inverse
		}
	}
}

func normalCDF(x float64) float64 { return (1 + math.Erf(x*(1/math.Sqrt2))) / 2 }

func geluGo(dst, src Matrix) {
	for i := range src.Rows {
		out := dst.Row(i)
		for j, x := range src.Row(i) {
			out[j] = x * float32(normalCDF(float64(x)))
		}
	}
}

func geluBackGo(dst, src, grad Matrix) {
	for i := range src.Rows {
		out, g := dst.Row(i), grad.Row(i)
		for j, v := range src.Row(i) {
			x := float64(v)
			out[j] = g[j] * float32(normalCDF(x)+x*math.Exp(-x*x/2)*(1/(math.Sqrt2*math.SqrtPi)))
		}
	}
}

func addGo(dst, a, b []float32) {
	for i := range dst {
		dst[i] = a[i] + b[i]
	}
}

func subGo(dst, a, b []float32) {
	for i := range dst {
		dst[i] = a[i] - b[i]
	}
}

func mulGo(dst, a, b []float32) {
	for i := range dst {
		dst[i] = a[i] * b[i]
	}
}

func scaleGo(dst, x []float32, a float32) {
	for i := range dst {
		dst[i] = a * x[i]
	}
}

func axpyGo(dst, x []float32, a float32) {
	for i := range dst {
		dst[i] += a * x[i]
	}
}

func dotGo(a, b []float32) float32 {
	var sum float64
	for i := range a {
		sum += float64(a[i]) * float64(b[i])
	}
	return float32(sum)
}
