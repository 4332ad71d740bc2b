package fit

import (
	"errors"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// ImagesPerClass is the fewest images for each class that a witness is taught from.
const ImagesPerClass = 3

// Teach fits a linear head that maps a witness's features to the guarded model's logits, so it needs no labels. It
// returns, for each class, a weight for each feature and then a bias.
func Teach(features, logits [][]float32) ([][]float32, error) {
	// ridge is the penalty, as a share of an example's squared length.
	const ridge = 0.1
	if len(features) < 2 {
		return nil, errors.New("a witness needs two examples or more to learn from")
	}
	x, xMeans := centred(features)
	y, yMeans := centred(logits)
	// There are fewer examples than features, so the system is solved among the examples.
	var gram mat.SymDense
	gram.SymOuterK(1, x)
	penalty := ridge*mat.Trace(&gram)/float64(len(features)) + 1e-9
	for i := range features {
		gram.SetSym(i, i, gram.At(i, i)+penalty)
	}
	var factors mat.Cholesky
	if !factors.Factorize(&gram) {
		return nil, errors.New("a witness needs finite features")
	}
	var dual, weights mat.Dense
	if err := factors.SolveTo(&dual, y); err != nil {
		return nil, err
	}
	weights.Mul(dual.T(), x)
	head := make([][]float32, len(yMeans))
	for class := range head {
		row := weights.RawRowView(class)
		for _, w := range row {
			head[class] = append(head[class], float32(w))
		}
		head[class] = append(head[class], float32(yMeans[class]-floats.Dot(row, xMeans)))
	}
	return head, nil
}

func dense(rows [][]float32) *mat.Dense {
	m := mat.NewDense(len(rows), len(rows[0]), nil)
	m.Apply(func(i, j int, _ float64) float64 { return float64(rows[i][j]) }, m)
	return m
}

// centred returns the rows less their mean, and that mean.
func centred(rows [][]float32) (*mat.Dense, []float64) {
	m := dense(rows)
	means := make([]float64, len(rows[0]))
	for j := range means {
		means[j] = stat.Mean(mat.Col(nil, j, m), nil)
	}
	for i := range rows {
		floats.Sub(m.RawRowView(i), means)
	}
	return m, means
}
