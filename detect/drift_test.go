package detect

import (
	"context"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
)

// The bounds are SciPy 1.17's betabinom.ppf([0.0005, 0.9995], checked, k, n+1-k).
func TestDriftBoundsMatchSciPy(t *testing.T) {
	for _, c := range []struct {
		checked, n int
		fpr        float64
		lo, hi     int
	}{
		{0, 99, 0.01, 0, 0},
		{1, 99, 0.01, 0, 1},
		{100, 600, 0.01, 0, 6},
		{5000, 99, 0.01, 0, 373},
		{5000, 300, 0.01, 1, 202},
		{5000, 600, 0.01, 6, 149},
		{5000, 10000, 0.01, 25, 82},
		{1000, 19, 0.05, 0, 332},
		{1000, 299, 0.05, 14, 108},
		{56, 99, 0.9, 39, 56},
	} {
		if lo, hi := flagBounds(c.checked, c.n, c.fpr, driftFalseAlarms); lo != c.lo || hi != c.hi {
			t.Errorf("%+v: got %d to %d", c, lo, hi)
		}
	}
}

// The bounds are derived for one score and a fixed threshold. A guard joins several, and ranks each image afresh among them.
// A chance of a fifth stands in for the real one, which few trials couldn't measure.
func TestDriftBoundsHoldForJointRules(t *testing.T) {
	const trials, n, checked, fpr, alpha = 300, 19, 100, 0.2, 0.2
	random := rand.New(rand.NewPCG(1, 2))
	scores := func() []float32 {
		shared := random.NormFloat64()
		return []float32{float32(shared + random.NormFloat64()), float32(math.Exp(shared))}
	}
	lo, hi := flagBounds(checked, n, fpr, alpha)
	for _, rule := range []Rule{Any, Sum} {
		outside := 0
		for range trials {
			columns, flagged := make([][]float32, 2), 0
			for range n {
				row := scores()
				columns[0], columns[1] = append(columns[0], row[0]), append(columns[1], row[1])
			}
			r := newReference(rule, columns)
			for range checked {
				if r.pValue(scores()) <= fpr+roundOff {
					flagged++
				}
			}
			if (Drift{checked, flagged, lo, hi}).Drifted() {
				outside++
			}
		}
		t.Logf("rule %v: %d of %d outside", rule, outside, trials)
		if share := float64(outside) / trials; share < alpha/2 || share > alpha+0.05 {
			t.Errorf("rule %v: a share of %.2f is outside bounds that are for %g", rule, share, alpha)
		}
	}
}

// A simulation of guards with 600 calibration images at 1%, asked after every 100 checks. docs/results/production.md has its log.
func TestDriftIsSoonFoundAndSeldomImagined(t *testing.T) {
	const n, fpr, window, every = 600, 0.01, 5000, 100
	random := rand.New(rand.NewPCG(3, 4))
	calibrate := func() (trueRate float64) {
		tails := make([]float64, n)
		for i := range tails {
			tails[i] = random.Float64()
		}
		slices.Sort(tails)
		return tails[5]
	}
	var bounds [window/every + 1]Drift
	for i := range bounds {
		bounds[i].Min, bounds[i].Max = flagBounds(i*every, n, fpr, driftFalseAlarms)
	}
	driftsAfterMore := func(r *recentFlags, rate float64) bool {
		for range every {
			r.add(random.Float64() < rate)
		}
		d := bounds[r.checked/every]
		d.Checked, d.Flagged = r.counts()
		return d.Drifted()
	}

	const guards, looks = 500, 100
	alarms, everAlarmed := 0, 0
	for range guards {
		r, rate, before := newRecentFlags(fpr), calibrate(), alarms
		for range looks {
			if driftsAfterMore(r, rate) {
				alarms++
			}
		}
		everAlarmed += min(1, alarms-before)
	}
	t.Logf("no drift: %d alarms in %d looks, from %d of %d guards", alarms, guards*looks, everAlarmed, guards)
	// One unlucky calibration gives a run of alarms, so their number varies widely about its mean.
	if float64(alarms) > 4*driftFalseAlarms*guards*looks || everAlarmed > guards/50 {
		t.Error("too many false alarms")
	}

	for _, change := range []struct {
		rate   float64
		within int
	}{{0.5, 400}, {0.1, 1800}, {0.04, window}, {0, window}} {
		var delays []int
		for range 51 {
			r, rate, delay := newRecentFlags(fpr), calibrate(), every
			for r.checked < window {
				driftsAfterMore(r, rate)
			}
			for delay <= change.within && !driftsAfterMore(r, change.rate) {
				delay += every
			}
			delays = append(delays, delay)
		}
		slices.Sort(delays)
		t.Logf("a change to %g%%: found after a median of %d checks, and at most %d", 100*change.rate, delays[25], delays[50])
		if delays[50] > change.within {
			t.Errorf("a change to %g%% wasn't found within %d checks", 100*change.rate, change.within)
		}
	}
}

// cornerRed scores an image by one value, without running the model.
type cornerRed struct{}

func (cornerRed) Name() string                { return "red" }
func (cornerRed) Score(e *Evidence) nn.Tensor { return nn.FromSlice(e.Input.Data[:1], 1) }

func TestDriftCountsVerdictsAndForgetsOldOnes(t *testing.T) {
	config, clean := Config{Model: testmodel.NewViT(), Detectors: []Detector{cornerRed{}}}, make([]float32, 99)
	for i := range clean {
		clean[i] = float32(i+1) / 100
	}
	guard, err := New(config, &Calibration{binding: bind(config), scores: [][]float32{clean}}, Options{FPR: 0.5})
	if err != nil {
		t.Fatal(err)
	}
	black, white := image.NewGray(image.Rect(0, 0, 1, 1)), image.NewGray(image.Rect(0, 0, 1, 1))
	white.Pix[0] = 255
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()

	for _, step := range []struct {
		name             string
		ctx              context.Context
		img              image.Image
		times            int
		checked, flagged int
		drifted          bool
	}{
		{"bad images", t.Context(), nil, 20, 0, 0, false},
		{"cancelled checks", cancelled, white, 20, 0, 0, false},
		{"only flags", t.Context(), white, 50, 50, 50, true},
		{"half flags", t.Context(), black, 50, 100, 50, false},
		{"no flags in the window", t.Context(), black, 50, 100, 0, true},
		{"half flags again", t.Context(), white, 50, 100, 50, false},
	} {
		var callers sync.WaitGroup
		for range step.times {
			callers.Go(func() {
				_, _ = guard.Check(step.ctx, step.img)
				guard.Drift()
			})
		}
		callers.Wait()
		if d := guard.Drift(); d.Checked != step.checked || d.Flagged != step.flagged || d.Drifted() != step.drifted {
			t.Errorf("after %s: %+v, drifted %t; want %d of %d, %t", step.name, d, d.Drifted(), step.flagged, step.checked, step.drifted)
		}
	}
	if n := testing.AllocsPerRun(10, func() { guard.recent.add(true); guard.Drift() }); n > 0 {
		t.Errorf("%g allocations", n)
	}
}
