package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval/trick"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/labels"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// WorkName is the usual name of the folder of work, beside a report.
const WorkName = "work"

// Options says how a suite is run. None of it changes the results. The zero value keeps the work in memory.
type Options struct {
	// Work is the folder that keeps adversarial images and scores as they are made. Any number of suites can share one.
	Work string
	// Merge lists more such folders, or folders that hold one as WorkName. They are only read.
	Merge []string
	// Progress, if set, is called after each image, on the caller's goroutine.
	Progress func(Progress)
}

// Run evaluates a suite, doing only the work that the store lacks.
func Run(ctx context.Context, s Suite, o Options) (*Results, error) {
	r, err := start(ctx, &s, o, Shard{1, 1})
	if err == nil {
		err = r.work()
	}
	if err != nil {
		return nil, err
	}
	return r.results()
}

// RunShard does one part of a suite's work. Run, given every part's folder, then has the same results as if it had done the
// work itself.
func RunShard(ctx context.Context, s Suite, o Options, part Shard) error {
	if !part.valid() || o.Work == "" {
		return fmt.Errorf("shard %d/%d: a shard is one of 1/n to n/n, and needs a folder to work in", part.Part, part.Of)
	}
	r, err := start(ctx, &s, o, part)
	if err != nil {
		return err
	}
	return r.work()
}

// A Shard is one of several equal parts of the images, counted from 1.
type Shard struct{ Part, Of int }

// Set reads a shard that is written as "1/4".
func (s *Shard) Set(text string) error {
	if _, err := fmt.Sscanf(text+"\n", "%d/%d\n", &s.Part, &s.Of); err != nil || !s.valid() {
		return errors.New("write it as i/n, from 1/4 to 4/4 for four machines")
	}
	return nil
}

func (s Shard) valid() bool { return 1 <= s.Part && s.Part <= s.Of }

func (s Shard) of(all []picture) (own []picture) {
	for i := s.Part - 1; i < len(all); i += s.Of {
		own = append(own, all[i])
	}
	return own
}

// part returns the shard's part of a count, rounded up.
func (s Shard) part(n int) int { return (n + s.Of - 1) / s.Of }

// A run is one evaluation in progress.
type run struct {
	*Suite
	split
	ctx   context.Context
	shard Shard
	store *store
	gate  *gate // nil without a policy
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

func start(ctx context.Context, s *Suite, o Options, part Shard) (_ *run, err error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	r := &run{Suite: s, ctx: ctx, shard: part, model: keyOf(keyScheme, release(), setting.ModelIdentity(s.Model))}
	r.answer, r.fitting = keyOf("answer", r.model), Fitting{r}
	r.clock = newClock(runtime.GOMAXPROCS(0), o.Progress)
	r.store, err = openStore(o.Work, o.Merge)
	if err != nil {
		return nil, err
	}
	// All that can be wrong with the input shows in these steps, before any long work.
	for _, step := range []func() error{r.openGate, r.chooseImages, r.chooseRates, r.checkLabels, r.sortByPolicy, r.checkSizes} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	for _, g := range s.Guards {
		prepared, err := r.prepare(g)
		if err != nil {
			return nil, blame("detector", g.Name, err)
		}
		r.guards = append(r.guards, prepared)
	}
	return r, nil
}

func (r *run) chooseImages() error {
	sizes := r.Sizes
	if !slices.ContainsFunc(r.Guards, func(g Guard) bool { return g.Fit != nil }) {
		sizes.Fit = 0
	}
	if !slices.ContainsFunc(r.Guards, needsCalibrating) {
		sizes.Calibration = 0
	}
	if err := r.splitImages(sizes); err != nil {
		return err
	}
	if slices.ContainsFunc(slices.Concat(r.test, r.fit), func(p picture) bool { return r.At.Heavy(p.area) }) {
		r.clock.workers = 1
	}
	return nil
}

// checkLabels stops a run in which the model would seem wrong already, and so be safe from every attack.
func (r *run) checkLabels() error {
	known := upTo(those(slices.Concat(r.test, r.calibration), picture.hasLabel), labels.Enough)
	if err := r.judge(aside("checking the labels"), known, nil, nil); err != nil {
		return err
	}
	pair := func(p picture) labels.Pair { return labels.Pair{Label: p.label, Answer: r.label(p, r.answer)} }
	return labels.Diagnose(r.Model.Info(), mapped(known, pair))
}

// checkSizes names the images that are too large for the attacks that would be made on them.
func (r *run) checkSizes() error {
	var errs []error
	for i, p := range r.victims {
		taken := slices.ContainsFunc(r.Attacks, func(a Attack) bool { return i < len(first(r.victims, a.Images)) })
		if taken && r.At == attack.AtFile && p.area > attack.MaxFilePixels {
			errs = append(errs, fmt.Errorf("%s has over %d pixels, too many to attack: shrink it, or use --at input",
				p.path, attack.MaxFilePixels))
		}
	}
	return errors.Join(errs...)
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
		return fmt.Errorf("too few different images: a false-alarm rate of %s needs %d to calibrate on and more to test on, "+
			"and there are %d and %d (copies left out: %d)",
			percent(rate), detect.MinImages(rate), fewest, len(r.test), r.copies)
	}
	return nil
}

func percent(rate float64) string { return fmt.Sprintf("%.4g%%", 100*rate) }

// work fills the store with the shard's part of all that the results need.
func (r *run) work() error {
	calibration, test, harmless := r.shard.of(r.calibration), r.shard.of(r.test), r.shard.of(r.harmless())
	r.clock.plan(checks, len(calibration)+len(test)+len(harmlessChanges)*len(harmless), 0)
	for _, a := range r.Attacks {
		images := r.shard.part(len(first(r.victims, cmp.Or(a.Successes, a.Images))))
		r.clock.plan(checks, images, 0)
		r.clock.plan(attacking(a), images, passes(a))
	}
	if r.gate != nil {
		r.clock.plan(moderating, r.shard.part(len(r.test)+len(trick.All())*len(upTo(r.victims, r.Sizes.Tricked))), 10)
	}
	uncalibrated := those(r.guards, func(g *guard) bool { return needsCalibrating(g.Guard) })
	if err := r.judge(stage{checks, "calibrating"}, calibration, uncalibrated, nil); err != nil {
		return err
	}
	if err := r.findFloors(test); err != nil {
		return err
	}
	if err := r.judge(checking("clean images"), test, r.guards, r.Defences); err != nil {
		return err
	}
	for _, change := range harmlessChanges {
		if err := r.judge(checking(change.name), r.changed(change, harmless), r.guards, nil); err != nil {
			return err
		}
	}
	for _, a := range r.Attacks {
		t, err := r.try(a)
		if err != nil {
			return blame("attack", a.Name, err)
		}
		r.trials = append(r.trials, t)
	}
	return r.moderate()
}

// harmless returns the test images that harmless changes are made to.
func (r *run) harmless() []picture { return upTo(r.honest, r.Sizes.Harmless) }

func (r *run) changed(c harmlessChange, clean []picture) []picture {
	return mapped(clean, func(p picture) picture { return c.of(p, r.Seed) })
}

// each runs a job for each picture on every core, and stops at the first error. A job reports whether it had work to do.
func (r *run) each(s stage, pictures []picture, job func(t *nn.Tape, i int) (worked bool, err error)) error {
	timed := func(t *nn.Tape, i int) (time.Duration, error) {
		began := time.Now()
		worked, err := job(t, i)
		if !worked || err != nil {
			return 0, blame("image", pictures[i].path, err)
		}
		return max(time.Since(began), 1), nil
	}
	for took, err := range batch.Map(r.ctx, batch.Indices(len(pictures)), batch.Options{Workers: r.clock.workers}, timed) {
		if err != nil {
			return err
		}
		r.clock.tick(s, took)
	}
	return nil
}
