package detect

import (
	"context"
	"errors"
	"image"
	"runtime"
	"slices"

	"github.com/vitshield/vitshield/nn"
)

// Options adjusts a guard. The zero value is ready.
type Options struct {
	// FPR is the share of clean images that may be flagged; zero means DefaultFPR.
	FPR float64
	// Workers bounds the checks that run at once, and so the memory; other callers wait. Zero means GOMAXPROCS.
	Workers int
	// Threads caps the threads that one check uses; zero means whichever are free.
	Threads int
	// Policy names the classes to block. What it leaves unset comes from the bundle or the calibration.
	Policy Policy
	// Top is the number of classes to list in Verdict.Top.
	Top int
}

// A Guard classifies images and flags those that look attacked. It is safe for concurrent use.
type Guard struct {
	config      Config
	calibration *Calibration
	reference   *reference
	names       []string
	fpr         float64
	threads     int
	top         int
	screen      *Screen
	workspaces  *workspaces
	recent      *recentFlags
	memory      *memory // may be nil
}

// New returns a guard. If the calibration was made for other weights or settings, the error is ErrMismatch and names them.
func New(c Config, cal *Calibration, o Options) (*Guard, error) {
	if cal == nil || cal.scores == nil {
		return nil, errors.New("a guard needs a calibration")
	}
	ranking, err := cal.Ranking(c)
	if err != nil {
		return nil, err
	}
	fpr, err := checkRate(o.FPR, cal.Images())
	if err != nil {
		return nil, err
	}
	screen, err := NewScreen(c.Model, o.Policy.Or(cal.policy))
	if err != nil {
		return nil, err
	}
	if o.Top < 0 {
		return nil, errors.New("the number of top classes is negative")
	}
	if o.Workers <= 0 {
		o.Workers = runtime.GOMAXPROCS(0)
	}
	c.Detectors = slices.Clone(c.Detectors)
	g := &Guard{config: c, calibration: cal, reference: ranking.reference, fpr: fpr, threads: o.Threads, top: o.Top, screen: screen}
	g.workspaces = &workspaces{turns: make(chan struct{}, o.Workers)}
	g.recent = newRecentFlags(fpr)
	for _, d := range c.Detectors {
		g.names = append(g.names, d.Name())
	}
	return g, nil
}

// Config returns the guard's model and detectors.
func (g *Guard) Config() Config { return g.config }

// Calibration returns the guard's calibration.
func (g *Guard) Calibration() *Calibration { return g.calibration }

// FPR returns the share of clean images that the guard may flag.
func (g *Guard) FPR() float64 { return g.fpr }

// Policy returns the guard's policy, which is zero if it has none.
func (g *Guard) Policy() Policy { return g.screen.policy.Or(Policy{}) }

// Screen returns the part of the guard that applies its policy and finds hidden pictures.
func (g *Guard) Screen() *Screen { return g.screen }

// Check classifies an image as a viewer sees it on a white page. It says whether the image looks attacked, hides another picture
// in its transparency, or is blocked by the policy. Of an animation it checks every frame, and returns the worst verdict. Its
// random draws are secret and fresh.
func (g *Guard) Check(ctx context.Context, img image.Image) (Verdict, error) {
	return g.check(ctx, img, nil, g.config, nil)
}

// CheckSeeded is Check with repeatable draws, or with secret ones if seed is nil. It is for experiments: an attacker who knows
// the seed knows the second view.
func (g *Guard) CheckSeeded(ctx context.Context, img image.Image, seed *nn.Seed) (Verdict, error) {
	return g.check(ctx, img, seed, g.config, nil)
}
