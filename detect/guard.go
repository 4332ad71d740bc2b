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
}

// A Guard classifies images and flags those that look attacked. It is safe for concurrent use.
type Guard struct {
	config      Config
	calibration *Calibration
	reference   *reference
	names       []string
	fpr         float64
	threads     int
	workspaces  workspaces
	recent      *recentFlags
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
	if o.Workers <= 0 {
		o.Workers = runtime.GOMAXPROCS(0)
	}
	c.Detectors = slices.Clone(c.Detectors)
	g := &Guard{config: c, calibration: cal, reference: ranking.reference, fpr: fpr, threads: o.Threads}
	g.workspaces.turns = make(chan struct{}, o.Workers)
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

// Check classifies an image and says whether it looks attacked, with secret and fresh random draws.
func (g *Guard) Check(ctx context.Context, img image.Image) (Verdict, error) {
	return g.check(ctx, img, nil, g.config, nil)
}

// CheckSeeded is Check with repeatable draws, or with secret ones if seed is nil. It is for experiments: an attacker who knows
// the seed knows the second view.
func (g *Guard) CheckSeeded(ctx context.Context, img image.Image, seed *nn.Seed) (Verdict, error) {
	return g.check(ctx, img, seed, g.config, nil)
}

// check judges an image, and then lets inspect, if set, read the evidence.
func (g *Guard) check(ctx context.Context, img image.Image, seed *nn.Seed, c Config, inspect func(*Evidence) error) (Verdict, error) {
	w, err := g.workspaces.acquire(ctx)
	if err != nil {
		return refusal(err)
	}
	defer g.workspaces.release(w)
	w.tape.SetThreads(g.threads)
	e := w.start(ctx, c, img)
	if seed != nil {
		e.Tape.Seed(*seed)
	}
	w.row = slices.Grow(w.row[:0], len(g.names))[:len(g.names)]
	v, err := g.judge(e, w.row)
	if err == nil && inspect != nil {
		err = inspect(e)
	}
	if err != nil {
		return refusal(err)
	}
	g.recent.add(v.Flagged)
	return v, nil
}

func (g *Guard) judge(e *Evidence, row []float32) (v Verdict, err error) {
	if err = e.Tape.Err(); err != nil {
		return v, err
	}
	// The detectors go first, so that they can join the image's own pass with one of theirs.
	if err = g.config.Score(e, row); err != nil {
		return v, err
	}
	if v.Prediction, err = e.predict(e.View(nil, 0).Logits); err != nil {
		return v, err
	}
	v.Scores = make(map[string]float64, len(row))
	for i, name := range g.names {
		v.Scores[name] = float64(row[i])
	}
	v.PValue = g.reference.pValue(row)
	if v.Flagged = v.PValue <= g.fpr+roundOff; v.Flagged && g.config.Recovery != nil {
		v.Recovered = new(nn.Prediction)
		*v.Recovered, err = g.config.Recover(e)
	}
	return v, err
}
