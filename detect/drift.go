package detect

import (
	"math"
	"sync"
)

const (
	// driftFalseAlarms is the chance that a guard whose images are like its calibration's reports drift at any one moment.
	driftFalseAlarms = 0.001
	// driftWindowFlags is the number of false alarms that the window is sized to hold. With many fewer, none at all would be no
	// surprise after a calibration of 300 images at 1%, and a fall could never show.
	driftWindowFlags = 50
)

// Drift compares a guard's recent flags with what its calibration predicts.
type Drift struct {
	// Checked counts the latest checks that gave a verdict, up to 50/FPR of them: 5,000 at 1%. Flagged counts their flags.
	Checked int `json:"checked"`
	Flagged int `json:"flagged"`
	// Min and Max bound Flagged, with a chance of 99.9%, if the images are independent and like the calibration's. They allow for
	// the luck of both these images and the calibration's, so a larger calibration brings them closer.
	Min int `json:"min"`
	Max int `json:"max"`
}

// Drifted reports whether Flagged is out of bounds. Above Max, the images have changed or many are attacks. Below Min, they have
// changed so that the threshold is too lax for them. Either calls for a look, and perhaps a new calibration on trusted images.
func (d Drift) Drifted() bool { return d.Flagged < d.Min || d.Flagged > d.Max }

// Drift says whether the share of flagged images has left the calibrated rate, as it may with a new camera. It changes no verdict.
func (g *Guard) Drift() Drift {
	var d Drift
	d.Checked, d.Flagged = g.recent.counts()
	d.Min, d.Max = flagBounds(d.Checked, g.calibration.Images(), g.fpr, driftFalseAlarms)
	return d
}

// flagBounds returns the range that the flags among so many clean images leave with a chance of at most alpha, half on each side.
//
// The threshold is the kth highest of n clean scores, so the true rate of false alarms is Beta(k, n+1−k) distributed, and the
// number of flags is beta-binomial. A binomial at the nominal rate would blame the images for the calibration's own luck.
func flagBounds(checked, n int, fpr, alpha float64) (lo, hi int) {
	m, k := float64(checked), min(math.Floor((fpr+roundOff)*float64(n+1)), float64(n))
	rest := float64(n+1) - k
	chance := math.Exp(logRising(rest, m) - logRising(k+rest, m)) // of exactly hi flags
	for atMost := chance; hi < checked && atMost < 1-alpha/2; hi++ {
		if atMost <= alpha/2 {
			lo = hi + 1
		}
		x := float64(hi)
		chance *= (m - x) * (k + x) / ((x + 1) * (rest + m - x - 1))
		atMost += chance
	}
	return lo, hi
}

// logRising returns the logarithm of x(x+1)…(x+m−1).
func logRising(x, m float64) float64 {
	top, _ := math.Lgamma(x + m)
	bottom, _ := math.Lgamma(x)
	return top - bottom
}

// recentFlags remembers which of the latest checks were flagged.
type recentFlags struct {
	mu                     sync.Mutex
	ring                   []bool
	next, checked, flagged int
}

func newRecentFlags(fpr float64) *recentFlags {
	return &recentFlags{ring: make([]bool, int(math.Round(driftWindowFlags/fpr)))}
}

func (r *recentFlags) add(flagged bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ring[r.next] {
		r.flagged--
	}
	if r.ring[r.next] = flagged; flagged {
		r.flagged++
	}
	r.next, r.checked = (r.next+1)%len(r.ring), min(r.checked+1, len(r.ring))
}

func (r *recentFlags) counts() (checked, flagged int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.checked, r.flagged
}
