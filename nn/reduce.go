package nn

import "github.com/vitshield/vitshield/internal/kernel"

// sumAxis sees src as [outer, n, inner] and sets dst, [outer, inner], to factor times the sum over n.
func (t *Tape) sumAxis(dst, src []float32, n, inner int, factor float32) {
	type job struct {
		dst, src []float32
		n, inner int
		factor   float32
	}
	split(t, len(dst), max(256, spanSize/n), job{dst, src, n, inner, factor}, func(j job, _ *worker, lo, hi int) {
		for lo < hi {
			dst, src := j.dst[lo:min(hi, (lo/j.inner+1)*j.inner)], j.src[lo/j.inner*j.n*j.inner+lo%j.inner:]
			lo += len(dst)
			if j.inner == 1 {
				dst[0] = j.factor * total(src[:j.n])
				continue
			}
			kernel.Scale(dst, src[:len(dst)], j.factor)
			for i := 1; i < j.n; i++ {
				kernel.Axpy(dst, src[i*j.inner:][:len(dst)], j.factor)
			}
		}
	})
}

func total(values []float32) float32 {
	sum := 0.0
	for _, v := range values {
		sum += float64(v)
	}
	return float32(sum)
}

type sumOp struct {
	x      Tensor
	axis   int
	factor float32
}

// Sum adds along an axis, which the result lacks.
func (t *Tape) Sum(x Tensor, axis int) Tensor { return t.sum(x, axis, 1) }

// Mean averages along an axis, which the result lacks.
func (t *Tape) Mean(x Tensor, axis int) Tensor { return t.sum(x, axis, 1/float32(x.Dim(axis))) }

// Dot returns the products of a and b along the last axis, with b repeated as in Add.
func (t *Tape) Dot(a, b Tensor) Tensor { return t.Sum(t.Mul(a, b), -1) }

// Distance returns the Euclidean distance between a and b along the last axis, with b repeated as in Add.
func (t *Tape) Distance(a, b Tensor) Tensor {
	difference := t.Sub(a, b)
	return t.Sqrt(t.Dot(difference, difference))
}

// Cosine returns the cosine of the angle between a and b along the last axis, with b repeated as in Add.
func (t *Tape) Cosine(a, b Tensor) Tensor {
	return t.Div(t.Dot(a, b), t.Sqrt(t.Mul(t.Dot(a, a), t.Dot(b, b))))
}

func (t *Tape) sum(x Tensor, axis int, factor float32) Tensor {
	_, n, inner := x.shape.around(axis)
	y := t.alloc(x.shape.without(axis))
	t.sumAxis(y.Data, x.Data, n, inner, factor)
	return t.record(y, hold(t, sumOp{x, axis, factor}), x)
}

func (o *sumOp) backward(t *Tape, grad []float32) {
	_, n, inner := o.x.shape.around(o.axis)
	dx := t.gradientFor(o.x)
	for row := range len(dx) / inner {
		if inner == 1 {
			dx[row] = grad[row/n] * o.factor
		} else {
			kernel.Scale(dx[row*inner:][:inner], grad[row/n*inner:][:inner], o.factor)
		}
	}
}

type weightedSumOp struct{ weights, rows Tensor }

// WeightedSum multiplies a vector by a matrix for each item: [B, n] and [B, n, m] give [B, m].
func (t *Tape) WeightedSum(weights, rows Tensor) Tensor {
	mustFit(weights.shape == rows.shape.without(-1), "WeightedSum", weights.shape, rows.shape)
	y, n := t.Zeros(rows.Dim(0), rows.Dim(2)), rows.Dim(1)
	for i, w := range weights.Data {
		kernel.Axpy(y.Item(i/n), rows.matrix().Row(i), w)
	}
	if y = t.record(y, hold(t, weightedSumOp{weights, rows}), weights, rows); y.Tracked() {
		pin(weights, rows)
	}
	return y
}

func (o *weightedSumOp) backward(t *Tape, grad []float32) {
	dweights, drows, n, m := t.gradientFor(o.weights), t.gradientFor(o.rows), o.rows.Dim(1), o.rows.Dim(2)
	for i, w := range o.weights.Data {
		g := grad[i/n*m:][:m]
		if dweights != nil {
			dweights[i] = kernel.Dot(g, o.rows.matrix().Row(i))
		}
		if drows != nil {
			kernel.Scale(drows[i*m:][:m], g, w)
		}
	}
}
