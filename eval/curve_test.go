package eval

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func TestTheAUCIntervalCoversTheTruth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	normal := func(n int, mean float64) []float64 {
		values := make([]float64, n)
		for i := range values {
			values[i] = mean + random.NormFloat64()
		}
		return values
	}
	for _, gap := range []float64{0, 1.5, 3.5} {
		truth, covered := (1+math.Erf(gap/2))/2, 0
		for range 400 {
			clean := normal(100, 0)
			if c := newCurve(clean, clean, normal(30, gap)); c.Low <= truth && truth <= c.High && c.High-c.Low < 0.3 {
				covered++
			}
		}
		if covered < 368 {
			t.Errorf("an AUC of %.3f was within %d of 400 intervals", truth, covered)
		}
	}
}

func TestTheClockLearnsEachPace(t *testing.T) {
	var last Progress
	c := newClock(2, func(p Progress) { last = p })
	c.plan(checks, 11, 0)
	c.plan("attack", 4, 10)
	c.passTook(time.Second)
	c.tick(stage{checks, ""}, 2*time.Second)
	if want := (Progress{Done: 1, Total: 15, Left: 30 * time.Second}); last != want {
		t.Errorf("before any attack: got %+v, want %+v", last, want)
	}
	c.tick(stage{"attack", ""}, 0) // from the store
	c.tick(stage{"attack", ""}, 30*time.Second)
	if want := (Progress{Done: 3, Total: 15, Left: 40 * time.Second}); last != want {
		t.Errorf("after one: got %+v, want %+v", last, want)
	}
}
