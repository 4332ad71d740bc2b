// Package stats holds the measures that evaluations report.
package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/integrate"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// ROC returns the rates of false and true alarms at each threshold, rising from (0, 0) to (1, 1). A higher score is more
// suspicious. Both are nil if either set is empty or holds a NaN.
func ROC[T float32 | float64](clean, attacked []T) (fpr, tpr []float64) {
	var scores []float64
	var positive []bool
	for i, score := range slices.Concat(clean, attacked) {
		scores, positive = append(scores, float64(score)), append(positive, i >= len(clean))
	}
	if len(clean) == 0 || len(attacked) == 0 || slices.ContainsFunc(scores, math.IsNaN) {
		return nil, nil
	}
	stat.SortWeightedLabeled(scores, positive, nil)
	tpr, fpr, _ = stat.ROC(nil, scores, positive, nil)
	return fpr, tpr
}

// AUC returns the chance that an attacked image outscores a clean one, with a tie counted as a half. It is NaN where ROC is nil.
func AUC[T float32 | float64](clean, attacked []T) float64 {
	fpr, tpr := ROC(clean, attacked)
	if fpr == nil {
		return math.NaN()
	}
	return integrate.Trapezoidal(fpr, tpr)
}

// Interval returns the exact (Clopper–Pearson) 95% interval for a rate, given k events in n trials. With no trials it is 0 to 1.
func Interval(k, n int) (lo, hi float64) {
	const tail = 0.025
	lo, hi = 0, 1
	if k > 0 {
		lo = distuv.Beta{Alpha: float64(k), Beta: float64(n - k + 1)}.Quantile(tail)
	}
	if k < n {
		hi = distuv.Beta{Alpha: float64(k + 1), Beta: float64(n - k)}.Quantile(1 - tail)
	}
	return lo, hi
}
