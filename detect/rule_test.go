package detect

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestOneDetectorFollowsTheRankRule(t *testing.T) {
	scores := make([]float32, 99)
	for i := range scores {
		scores[i] = float32(i + 1)
	}
	for _, rule := range []Rule{Any, Sum} {
		r := newReference(rule, [][]float32{scores})
		for score, want := range map[float32]float64{1e30: .01, 99.5: .01, 99: .02, 95.5: .05, 1: 1, -1e30: 1} {
			if got := r.pValue([]float32{score}); got != want {
				t.Errorf("%v: p(%v) = %v, want %v", rule, score, got, want)
			}
		}
	}
}

// If each of n+1 images takes its turn as the new one, an exact p-value gives each rank to one of them.
func TestJointRulesAreExact(t *testing.T) {
	const n = 99
	random, columns := rand.New(rand.NewPCG(1, 1)), make([][]float32, 3)
	for range n + 1 {
		common := random.NormFloat64()
		for d := range columns {
			columns[d] = append(columns[d], float32(math.Exp(float64(d)*common+random.NormFloat64())))
		}
	}
	for _, rule := range []Rule{Any, Sum, Foremost, Vote(2), Vote(3)} {
		var ranks []int
		for image := range n + 1 {
			var row []float32
			var others [][]float32
			for _, c := range columns {
				row, others = append(row, c[image]), append(others, slices.Delete(slices.Clone(c), image, image+1))
			}
			ranks = append(ranks, int(math.Round((n+1)*newReference(rule, others).pValue(row))))
		}
		if slices.Sort(ranks); ranks[0] != 1 || len(slices.Compact(ranks)) != n+1 {
			t.Errorf("%v: ranks %v", rule, ranks)
		}
	}
}

func TestRulesDifferOnOneLoudDetector(t *testing.T) {
	random, columns := rand.New(rand.NewPCG(2, 2)), make([][]float32, 2)
	for range 199 {
		columns[0], columns[1] = append(columns[0], 1000*random.Float32()), append(columns[1], random.Float32())
	}
	loud := []float32{500, 5}
	for rule, flags := range map[Rule]bool{Any: true, Sum: true, Foremost: true, Vote(2): false} {
		if p := newReference(rule, columns).pValue(loud); (p <= .01) != flags {
			t.Errorf("%v: p = %v", rule, p)
		}
	}
}

func TestForemostGivesTheFirstDetectorMostFalseAlarms(t *testing.T) {
	const n = 399
	random, columns := rand.New(rand.NewPCG(3, 3)), make([][]float32, 2)
	for range n {
		columns[0], columns[1] = append(columns[0], random.Float32()), append(columns[1], random.Float32())
	}
	r := newReference(Foremost, columns)
	var flagged [2]int
	for i := range n {
		for d := range flagged {
			row := make([]float32, 2)
			row[d] = columns[d][i]
			if r.pValue(row) <= 0.1 {
				flagged[d]++
			}
		}
	}
	if flagged[0] < 27 || flagged[1] < 8 || flagged[1] > 12 {
		t.Errorf("of 40 false alarms, the detectors get %v", flagged)
	}
}

func TestRates(t *testing.T) {
	for fpr, want := range map[float64]int{.01: 99, .05: 19, .03: 33, .001: 999, .5: 1} {
		if got := MinImages(fpr); got != want {
			t.Errorf("MinImages(%v) = %d, want %d", fpr, got, want)
		}
	}
	if _, err := checkRate(0, 50); err == nil || !strings.Contains(err.Error(), "99 or more") {
		t.Errorf("50 images at 1%%: %v", err)
	}
	for _, fpr := range []float64{-1, 1, 5, math.NaN()} {
		if _, err := checkRate(fpr, 1000); err == nil {
			t.Errorf("the rate %v was accepted", fpr)
		}
	}
}
