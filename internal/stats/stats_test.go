package stats

import (
	"math"
	"testing"
)

func TestAUCCountsPairsAndHalvesTies(t *testing.T) {
	for _, c := range []struct {
		clean, attacked []float64
		want            float64
	}{
		{[]float64{1, 2}, []float64{3, 4}, 1},
		{[]float64{3, 4}, []float64{1, 2}, 0},
		{[]float64{5, 5}, []float64{5}, 0.5},
		{[]float64{3, 1, 2}, []float64{2, 4}, 4.5 / 6},
	} {
		if got := AUC(c.clean, c.attacked); math.Abs(got-c.want) > 1e-12 {
			t.Errorf("AUC(%v, %v) = %v, want %v", c.clean, c.attacked, got, c.want)
		}
	}
	if !math.IsNaN(AUC(nil, []float32{1})) || !math.IsNaN(AUC([]float64{math.NaN()}, []float64{1})) {
		t.Error("an empty set or a NaN has an AUC")
	}
}

// The limits are those of scipy.stats.binomtest(k, n).proportion_ci().
func TestIntervalIsExact(t *testing.T) {
	for _, c := range []struct {
		k, n   int
		lo, hi float64
	}{{0, 10, 0, 0.308497}, {3, 10, 0.066740, 0.652453}, {8, 8, 0.630583, 1}, {0, 0, 0, 1}} {
		if lo, hi := Interval(c.k, c.n); math.Abs(lo-c.lo) > 1e-6 || math.Abs(hi-c.hi) > 1e-6 {
			t.Errorf("Interval(%d, %d) = %v to %v, want %v to %v", c.k, c.n, lo, hi, c.lo, c.hi)
		}
	}
}
