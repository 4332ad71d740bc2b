// Package logistic fits a multinomial logistic regression whose classes fall on two sides.
package logistic

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat"
)

// A Problem is examples and their classes.
type Problem struct {
	// Rows holds each example's features, and Classes its class.
	Rows    [][]float32
	Classes []int
	// Positive gives the side of each class.
	Positive []bool
}

// These were chosen by cross-validation on ViT-B. Three times more or less of any of them moves detection by a point or two.
const (
	penalty = 10
	// ridge is added to the variances before whitening, or the directions in which nothing varies would become noise.
	ridge = 0.3
	// kinship makes it cheaper for the classes of one side to share a weight than to have their own, so a rare class learns from the rest.
	kinship = 1.0
	// constant is the feature that carries the bias. It is large, so that the penalty hardly holds the bias back.
	constant = 5
)

// Fit returns, for each class, a weight for each feature and then a bias. The problem is convex, so the answer is repeatable.
func Fit(ctx context.Context, p Problem) ([][]float32, error) {
	if len(p.Rows) < 2 {
		return nil, errors.New("a regression needs two examples or more")
	}
	x, toWhite, err := p.whitened()
	if err != nil {
		return nil, err
	}
	_, width := x.Dims()
	classes, mix := len(p.Positive), p.mixing()
	var mixed, odds, slope mat.Dense
	// loss leaves in odds its derivative for each example and class. The gradient is asked for at the same point next.
	var last []float64
	var sum float64
	loss := func(w []float64) float64 {
		if slices.Equal(w, last) {
			return sum
		}
		last = append(last[:0], w...)
		mixed.Mul(mat.NewDense(width, classes, w), mix)
		odds.Mul(x, &mixed)
		sum = penalty / 2.0 * floats.Dot(w, w)
		for i, class := range p.Classes {
			row := odds.RawRowView(i)
			total := floats.LogSumExp(row)
			sum += total - row[class]
			for k, v := range row {
				row[k] = math.Exp(v - total)
			}
			row[class]--
		}
		return sum
	}
	result, err := optimize.Minimize(optimize.Problem{
		Func: loss,
		Grad: func(grad, w []float64) {
			loss(w)
			slope.Mul(x.T(), &odds)
			mat.NewDense(width, classes, grad).Mul(&slope, mix)
			floats.AddScaled(grad, penalty, w)
		},
		Status: func() (optimize.Status, error) { return optimize.NotTerminated, ctx.Err() },
	}, make([]float64, width*classes), &optimize.Settings{GradientThreshold: 1e-2, MajorIterations: 500}, &optimize.LBFGS{})
	if err != nil {
		return nil, err
	}
	var raw mat.Dense
	raw.Product(toWhite, mat.NewDense(width, classes, result.X), mix)
	weights := make([][]float32, classes)
	for k := range weights {
		for _, w := range mat.Col(nil, k, &raw) {
			weights[k] = append(weights[k], float32(w))
		}
	}
	return weights, nil
}

func (p Problem) mixing() *mat.Dense {
	n := len(p.Positive)
	mix := mat.NewDense(n, n, nil)
	mix.Apply(func(i, j int, _ float64) float64 {
		shared := kinship / float64(n)
		switch {
		case i == j:
			return 1 + shared
		case p.Positive[i] == p.Positive[j]:
			return shared
		}
		return -shared
	}, mix)
	return mix
}

// whitened returns the rows, with a last column for the bias, in axes along which examples of one class vary alike. Features
// that mostly move together are then judged by how they differ. toWhite is the map from a row and a one.
func (p Problem) whitened() (x, toWhite *mat.Dense, _ error) {
	n, width := len(p.Rows), len(p.Rows[0])
	raw, centres, sizes := mat.NewDense(n, width+1, nil), mat.NewDense(len(p.Positive), width, nil), make([]float64, len(p.Positive))
	for i, row := range p.Rows {
		for j, v := range row {
			raw.Set(i, j, float64(v))
		}
		raw.Set(i, width, 1)
		floats.Add(centres.RawRowView(p.Classes[i]), raw.RawRowView(i)[:width])
		sizes[p.Classes[i]]++
	}
	standard, residuals := mat.NewDense(width+1, width, nil), mat.NewDense(n, width, nil)
	for j := range width {
		mean, deviation := stat.PopMeanStdDev(mat.Col(nil, j, raw), nil)
		// A feature that is constant but for round-off must not be magnified.
		scale := 1 / max(deviation, 1e-3)
		standard.Set(j, j, scale)
		standard.Set(width, j, -mean*scale)
		for i, class := range p.Classes {
			residuals.Set(i, j, (raw.At(i, j)-centres.At(class, j)/sizes[class])*scale)
		}
	}
	var covariance mat.SymDense
	covariance.SymOuterK(1/float64(n), residuals.T())
	for j := range width {
		covariance.SetSym(j, j, covariance.At(j, j)+ridge)
	}
	var factors mat.Cholesky
	if !factors.Factorize(&covariance) {
		return nil, nil, errors.New("a regression needs finite features")
	}
	var inverse mat.TriDense
	if err := inverse.InverseTri(factors.RawU()); err != nil {
		return nil, nil, err
	}
	x, toWhite = new(mat.Dense), mat.NewDense(width+1, width+1, nil)
	toWhite.Slice(0, width+1, 0, width).(*mat.Dense).Mul(standard, &inverse)
	toWhite.Set(width, width, constant)
	x.Mul(raw, toWhite)
	return x, toWhite, nil
}
