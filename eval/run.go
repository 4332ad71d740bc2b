package eval

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/par"
	"github.com/vitshield/vitshield/nn"
)

// Options says how a suite is run. None of it changes the results. The zero value keeps the work in memory.
type Options struct {
	// Work is the folder that keeps adversarial images and scores as they are made. Any number of suites can share one.
	Work string
	// Merge lists more such folders, which are only read.
	Merge []string
	// Progress, if set, is called after each image, on the caller's goroutine.
	Progress func(Progress)
}

// Run evaluates a suite, doing only the work that the store lacks.
func Run(ctx context.Context, s Suite, o Options) (*Results, error) {
	r, err := start(ctx, &s, o, shard{0, 1})
	if err == nil {
		err = r.work()
	}
	if err != nil {
		return nil, err
	}
	return r.results()
}

// RunShard does part i of n, counted from 1, of a suite's work. Run, given every part's folder, then has the same results as if
// it had done the work itself.
func RunShard(ctx context.Context, s Suite, o Options, i, n int) error {
	if i < 1 || i > n || o.Work == "" {
		return fmt.Errorf("shard %d/%d: a shard is one of 1/n to n/n, and needs a folder to work in", i, n)
	}
	r, err := start(ctx, &s, o, shard{i - 1, n})
	if err != nil {
		return err
	}
	return r.work()
}

// A shard takes every count-th image.
type shard struct{ index, count int }

func (s shard) of(all []picture) (own []picture) {
	for i := s.index; i < len(all); i += s.count {
		own = append(own, all[i])
	}
	return own
}

// A run is one evaluation in progress.
type run struct {
	*Suite
	split
	ctx   context.Context
	shard shard
	store *store
	tapes []nn.Tape
	clock *clock
	// fitting is the same for every guard, so that they can share what they make of it.
	fitting Fitting

	// model covers what all work depends on, and answer is the fact that holds the model's label.
	model, answer key
	// rates lists the rates of false alarms that the calibration supports, the chosen one first.
	rates  []float64
	guards []*guard
	trials []*trial
}

// Attacks on larger files run one at a time, so that memory doesn't grow with the number of cores.
const largeFilePixels = 2_000_000

func start(ctx context.Context, s *Suite, o Options, part shard) (_ *run, err error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	r := &run{Suite: s, ctx: ctx, shard: part, model: keyOf(release(), Identify(s.Model))}
	r.answer, r.fitting = keyOf("answer", r.model), Fitting{r}
	sizes := s.Sizes
	if !slices.ContainsFunc(s.Guards, func(g Guard) bool { return g.Fit != nil }) {
		sizes.Fit = 0
	}
	if !slices.ContainsFunc(s.Guards, needsCalibrating) {
		sizes.Calibration = 0
	}
	if r.split, err = splitImages(ctx, s, sizes); err != nil {
		return nil, err
	}
	if err := r.chooseRates(); err != nil {
		return nil, err
	}
	workers := runtime.GOMAXPROCS(0)
	if s.At == attack.AtFile && r.largest > largeFilePixels {
		workers = 1
	}
	r.tapes, r.clock = make([]nn.Tape, workers), newClock(workers, o.Progress)
	if r.store, err = openStore(o.Work, o.Merge); err != nil {
		return nil, err
	}
	for _, g := range s.Guards {
		prepared, err := r.prepare(g)
		if err != nil {
			return nil, fmt.Errorf("detector %s: %w", g.Name, err)
		}
		r.guards = append(r.guards, prepared)
	}
	return r, nil
}

func needsCalibrating(g Guard) bool { return g.Calibration == nil }

// thresholdImages returns the fewest images that set the threshold of any of the guards.
func (r *run) thresholdImages(guards ...Guard) int {
	fewest := math.MaxInt
	for _, g := range guards {
		if needsCalibrating(g) {
			fewest = min(fewest, len(r.calibration))
		} else {
			fewest = min(fewest, g.Calibration.Images())
		}
	}
	return fewest
}

func (r *run) chooseRates() error {
	fewest := r.thresholdImages(r.Guards...)
	for _, rate := range []float64{r.FPR, detect.DefaultFPR, fallbackFPR} {
		if rate > 0 && fewest >= detect.MinImages(rate) && !slices.Contains(r.rates, rate) {
			r.rates = append(r.rates, rate)
		}
	}
	if len(r.rates) == 0 || r.FPR != 0 && r.rates[0] != r.FPR || len(r.test) == 0 {
		rate := cmp.Or(r.FPR, fallbackFPR)
		return fmt.Errorf("too few different images: a false-alarm rate of %s needs %d to calibrate on and more to test on, and there are %d and %d (copies left out: %d)",
			percent(rate), detect.MinImages(rate), fewest, len(r.test), r.copies)
	}
	return nil
}

func percent(rate float64) string { return fmt.Sprintf("%.4g%%", 100*rate) }

// work fills the store with the shard's part of all that the results need.
func (r *run) work() error {
	calibration, test := r.shard.of(r.calibration), r.shard.of(r.test)
	r.clock.plan(checking, len(calibration)+len(test)+len(harmlessChanges)*len(r.shard.of(r.harmless())), 0)
	for _, a := range r.Attacks {
		images := cmp.Or(a.Successes, a.Images, len(r.test))
		images = (min(images, len(r.test)) + r.shard.count - 1) / r.shard.count
		r.clock.plan(checking, images, 0)
		r.clock.plan(attacking(a), images, passes(a))
	}
	uncalibrated := slices.DeleteFunc(slices.Clone(r.guards), func(g *guard) bool { return !needsCalibrating(g.Guard) })
	if err := r.judge("calibrating", calibration, uncalibrated, nil); err != nil {
		return err
	}
	if err := r.judge("checking clean images", test, r.guards, r.Defences); err != nil {
		return err
	}
	for _, change := range harmlessChanges {
		if err := r.judge("checking "+change.name, r.changed(change, r.shard.of(r.harmless())), r.guards, nil); err != nil {
			return err
		}
	}
	for _, a := range r.Attacks {
		t, err := r.try(a)
		if err != nil {
			return fmt.Errorf("attack %s: %w", a.Name, err)
		}
		r.trials = append(r.trials, t)
	}
	return nil
}

// harmless returns the test images that harmless changes are made to.
func (r *run) harmless() []picture { return r.test[:min(r.Sizes.Harmless, len(r.test))] }

func (r *run) changed(c harmlessChange, clean []picture) []picture {
	changed := make([]picture, len(clean))
	for i, p := range clean {
		changed[i] = c.of(p, r.Seed)
	}
	return changed
}

// each runs a job for each picture on every core, and stops at the first error. A job reports whether it had work to do.
func (r *run) each(kind, stage string, pictures []picture, job func(t *nn.Tape, i int) (worked bool, err error)) error {
	type outcome struct {
		took time.Duration
		err  error
	}
	for o := range par.Ordered(len(r.tapes), par.Indices(len(pictures)), func(worker, i int, _ error) outcome {
		t, began := &r.tapes[worker], time.Now()
		t.Reset(r.ctx)
		worked, err := job(t, i)
		if err != nil {
			return outcome{err: fmt.Errorf("%s: %w", pictures[i].path, err)}
		} else if !worked {
			return outcome{}
		}
		return outcome{took: max(time.Since(began), 1)}
	}) {
		if err := cmp.Or(r.ctx.Err(), o.err); err != nil {
			return err
		}
		r.clock.tick(kind, stage, o.took)
	}
	return nil
}
