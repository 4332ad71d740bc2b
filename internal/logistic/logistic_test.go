package logistic

import (
	"math"
	"math/rand/v2"
	"testing"
)

// For two Gaussians of one covariance the true log-odds are known: here 2·(a − b) − 1, whatever the shared drift and the scale.
func TestFitFindsTheOddsOfTwoGaussians(t *testing.T) {
	random, p := rand.New(rand.NewPCG(1, 1)), Problem{Positive: []bool{false, true}}
	for i := range 8000 {
		drift := random.NormFloat64()
		gap := float64(i%2) + random.NormFloat64()/math.Sqrt2
		p.Rows, p.Classes = append(p.Rows, []float32{float32(drift + gap), float32(100 * drift), 7}), append(p.Classes, i%2)
	}
	w, err := Fit(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	odds := func(j int) float64 { return float64(w[1][j] - w[0][j]) }
	if a, b, bias := odds(0), 100*odds(1), 7*odds(2)+odds(3); math.Abs(a-2) > 0.15 || math.Abs(b+2) > 0.15 || math.Abs(bias+1) > 0.15 {
		t.Errorf("the odds are %.2f·a + %.2f·b + %.2f", a, b, bias)
	}
}
