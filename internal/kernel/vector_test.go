package kernel

import (
	"math"
	"testing"
)

// widths have every kind of tail, with and without whole vectors before it.
var widths = []int{1, 2, 3, 4, 7, 8, 15, 16, 17, 30, 64, 197}

const testScale, testEps = 1.7, 1e-5

func softmax64(x []float32, j int) float64 {
	var sum float64
	for _, v := range x {
		sum += math.Exp(testScale * (float64(v) - float64(x[j])))
	}
	return 1 / sum
}

// standardised64 returns x less its mean, over its deviation, and that deviation.
func standardised64(x []float32) (z []float64, deviation float64) {
	var mean, variance float64
	for _, v := range x {
		mean += float64(v) / float64(len(x))
	}
	for _, v := range x {
		variance += (float64(v) - mean) * (float64(v) - mean) / float64(len(x))
	}
	deviation = math.Sqrt(variance + testEps)
	for _, v := range x {
		z = append(z, (float64(v)-mean)/deviation)
	}
	return z, deviation
}

func gelu64(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 }

func geluSlope64(x float64) float64 { return (gelu64(x+1e-6) - gelu64(x-1e-6)) / 2e-6 }

func rowByRow(f func(dst, x, y []float32)) func(dst, x, y Matrix, _ []float32) {
	return func(dst, x, y Matrix, _ []float32) {
		for i := range dst.Rows {
			f(dst.Row(i), x.Row(i), y.Row(i))
		}
	}
}

// rowFunctions take two matrices x and y, and a vector v that serves as gain and bias.
var rowFunctions = []struct {
	name      string
	tolerance float64
	run       func(dst, x, y Matrix, v []float32)
	want      func(x, y, v []float32, j int) float64
}{
	{"Softmax", 3e-7,
		func(dst, x, _ Matrix, _ []float32) { Softmax(dst, x, testScale) },
		func(x, _, _ []float32, j int) float64 { return softmax64(x, j) }},
	{"SoftmaxBack", 2e-5,
		func(dst, x, y Matrix, _ []float32) { SoftmaxBack(dst, x, y, testScale) },
		func(x, y, _ []float32, j int) float64 {
			return testScale * float64(x[j]) * (float64(y[j]) - dot64(x, y))
		}},
	{"LayerNorm", 2e-6,
		func(dst, x, _ Matrix, v []float32) { LayerNorm(dst, x, v, v, testEps) },
		func(x, _, v []float32, j int) float64 {
			z, _ := standardised64(x)
			return (z[j] + 1) * float64(v[j])
		}},
	{"LayerNormBack", 1e-5,
		func(dst, x, y Matrix, v []float32) { LayerNormBack(dst, x, y, v, testEps) },
		func(x, y, v []float32, j int) float64 {
			z, deviation := standardised64(x)
			sum := float64(y[j]) * float64(v[j])
			for k := range x { // a column of the Jacobian
				sum -= float64(y[k]) * float64(v[k]) * (1 + z[k]*z[j]) / float64(len(x))
			}
			return sum / deviation
		}},
	{"GELU", 1e-6,
		func(dst, x, _ Matrix, _ []float32) { GELU(dst, x) },
		func(x, _, _ []float32, j int) float64 { return gelu64(float64(x[j])) }},
	{"GELUBack", 3e-6,
		func(dst, x, y Matrix, _ []float32) { GELUBack(dst, x, y) },
		func(x, y, _ []float32, j int) float64 { return float64(y[j]) * geluSlope64(float64(x[j])) }},
	{"ReLU", 0,
		func(dst, x, _ Matrix, _ []float32) { ReLU(dst, x) },
		func(x, _, _ []float32, j int) float64 { return float64(max(x[j], 0)) }},
	{"Swish", 1e-6,
		func(dst, x, _ Matrix, _ []float32) { tanhGELU.Apply(dst, x) },
		func(x, _, _ []float32, j int) float64 { return tanhGELU64(float64(x[j])) }},
	{"SwishBack", 3e-6,
		func(dst, x, y Matrix, _ []float32) { tanhGELU.Back(dst, x, y) },
		func(x, y, _ []float32, j int) float64 { return float64(y[j]) * slope64(tanhGELU64, float64(x[j])) }},
	{"Max", 0, rowByRow(Max), func(x, y, _ []float32, j int) float64 { return float64(max(x[j], y[j])) }},
	{"Add", 0, rowByRow(Add), func(x, y, _ []float32, j int) float64 { return float64(x[j] + y[j]) }},
	{"Sub", 0, rowByRow(Sub), func(x, y, _ []float32, j int) float64 { return float64(x[j] - y[j]) }},
	{"Mul", 0, rowByRow(Mul), func(x, y, _ []float32, j int) float64 { return float64(x[j] * y[j]) }},
	{"Scale", 0,
		rowByRow(func(dst, x, _ []float32) { Scale(dst, x, testScale) }),
		func(x, _, _ []float32, j int) float64 { return float64(testScale * x[j]) }},
	{"Axpy", 5e-7,
		rowByRow(func(dst, x, y []float32) { copy(dst, x); Axpy(dst, y, testScale) }),
		func(x, y, _ []float32, j int) float64 { return float64(x[j]) + testScale*float64(y[j]) }},
	{"Dot", 5e-6,
		rowByRow(func(dst, x, y []float32) { fill(vector(dst), Dot(x, y)) }),
		func(x, y, _ []float32, _ int) float64 { return dot64(x, y) }},
}

func TestRowFunctions(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		for _, f := range rowFunctions {
			f.run(Matrix{Cols: 3}, Matrix{Cols: 3}, Matrix{Cols: 3}, Floats(3))
			f.run(Matrix{Rows: 3}, Matrix{Rows: 3}, Matrix{Rows: 3}, nil)
			for _, n := range widths {
				x, y, v, dst := guarded(t, 1, 3, n), clone(guarded(t, 2, 3, n)), guarded(t, 3, 1, n).Row(0), guarded(t, 4, 3, n)
				f.run(dst, x, y, v)
				expect(t, f.name, dst, f.tolerance, func(i, j int) float64 { return f.want(x.Row(i), y.Row(i), v, j) })
				f.run(x, x, y, v)
				expectSame(t, f.name+" in place", x, dst)
			}
		}
	})
}

func TestRowFunctionsKeepNonFiniteValues(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		const n = 19
		for _, f := range rowFunctions {
			for _, bad := range []float32{nan, -nan, inf} {
				x, y, v, dst := guarded(t, 1, n, n), guarded(t, 2, n, n), guarded(t, 3, 1, n).Row(0), dense(n, n)
				for i := range n {
					x.Row(i)[i] = bad
				}
				f.run(dst, x, y, v)
				for i := range n {
					if finite(at(dst, i, i)) {
						t.Fatalf("%s turned %v at %d into %v", f.name, bad, i, at(dst, i, i))
					}
				}
			}
		}
	})
}

func TestGELUOverItsRange(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		values := []float32{-3e38, -1e9, -100, -20, 20, 100, 1e9, 3e38}
		for i := -5000; i <= 5000; i++ {
			values = append(values, float32(i)/400)
		}
		x, dst := vector(values), dense(1, len(values))
		GELU(dst, x)
		expect(t, "GELU", dst, 1e-6, func(_, j int) float64 { return gelu64(at(x, 0, j)) })
		fill(dst, 1)
		GELUBack(dst, x, dst)
		expect(t, "slope", dst, 1e-6, func(_, j int) float64 { return geluSlope64(max(-20, min(at(x, 0, j), 20))) })
	})
}

func TestSoftmaxOfExtremeScores(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		x := Matrix{[]float32{-1e4, -1e4 - 1, -inf, 3e38, 0, -3e38, 0, -30, -45}, 3, 3, 3}
		dst := dense(3, 3)
		Softmax(dst, x, testScale)
		first := 1 / (1 + math.Exp(-testScale))
		want := []float64{first, 1 - first, 0, 1, 0, 0, 1, math.Exp(-30 * testScale), math.Exp(-45 * testScale)}
		for i, got := range dst.Data {
			if near := math.Abs(float64(got)-want[i]) <= 2e-5*want[i]; !near {
				t.Errorf("value %d is %v, want %v", i, got, want[i])
			}
		}
	})
}

func TestLayerNormFarFromZero(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		x, gain := guarded(t, 1, 1, 197), dense(1, 197)
		fill(gain, 3000)
		Add(x.Row(0), x.Row(0), gain.Data)
		want, _ := standardised64(x.Row(0))
		fill(gain, 1)
		LayerNorm(x, x, gain.Data, Floats(197), testEps)
		expect(t, "LayerNorm", x, 1e-3, func(_, j int) float64 { return want[j] })
	})
}

func TestTranspose(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		for _, rows := range []int{1, 5, 16, 37} {
			for _, cols := range []int{1, 4, 7, 34} {
				src, dst := guarded(t, 1, rows, cols), guarded(t, 2, cols, rows)
				Transpose(dst, src)
				expect(t, "Transpose", dst, 0, func(i, j int) float64 { return at(src, j, i) })
			}
		}
	})
}

// An int8 model gives one answer on every CPU only if nothing before a quantiser rounds differently.
func TestVectorPathsAgreeToTheBit(t *testing.T) {
	for _, f := range rowFunctions {
		for _, n := range []int{1, 5, 9, 15, 16, 29, 40, 197} {
			x, y := guarded(t, 1, 3, n), guarded(t, 2, 3, n)
			var want Matrix
			for i, p := range paths {
				if !p.supported || p.name == portable.name {
					continue
				}
				got := dense(3, n)
				onPath(&paths[i], func() { f.run(got, x, y, y.Row(0)) })
				if want.Data == nil {
					want = got
				}
				expectSame(t, f.name+" on "+p.name, got, want)
			}
		}
	}
}
