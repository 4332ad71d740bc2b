package eval

import (
	"math"

	"github.com/vitshield/vitshield/internal/stats"
)

func newCurve(clean, originals, attacked []float64) *Curve {
	c := &Curve{AUC: stats.AUC(clean, attacked), PairedAUC: stats.AUC(originals, attacked)}
	c.Low, c.High = aucInterval(c.AUC, len(clean), len(attacked))
	fpr, tpr := stats.ROC(clean, attacked)
	for i := range fpr {
		if i == 0 || i == len(fpr)-1 || fpr[i-1] != fpr[i+1] && tpr[i-1] != tpr[i+1] {
			c.FPR, c.TPR = append(c.FPR, float32(fpr[i])), append(c.TPR, float32(tpr[i]))
		}
	}
	return c
}

// aucInterval returns the true areas from which the measured one lies within 1.96 standard errors, each error being Hanley and
// McNeil's at that true area, with the mean of the two sample sizes in its numerator so that neither set is favoured. Unlike a
// bootstrap, it doesn't shrink to a point when every attack outscores every clean image.
func aucInterval(auc float64, clean, attacked int) (low, high float64) {
	m, n := float64(clean), float64(attacked)
	end := func(outside float64) float64 {
		inside := auc
		for range 40 {
			area := (inside + outside) / 2
			variance := area * (1 - area) * (1 + ((m+n)/2-1)*((1-area)/(2-area)+area/(1+area))) / (m * n)
			if math.Abs(area-auc) <= 1.96*math.Sqrt(variance) {
				inside = area
			} else {
				outside = area
			}
		}
		return inside
	}
	return end(0), end(1)
}
