package detect

import (
	"context"
	"crypto/rand"
	"image"
	"slices"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// An inspector reads the evidence of a frame that is the worst so far.
type inspector func(*Evidence, finding) error

// A check is a guard at work on one image.
type check struct {
	*Guard
	w   *workspace
	ctx context.Context
	// evidence is the guard's Config, or one that keeps more for inspect, which may be nil.
	evidence Config
	inspect  inspector
	// Every frame meets the same draws. With fresh ones, each frame of an honest animation would be a new chance of a false alarm.
	draws nn.Seed
	// With a memory, these describe the present frame. It is known if the memory holds a near copy.
	sketch          sketch
	known, doubtful bool

	search search
	worst  Verdict
}

// check returns the verdict on an image's worst frame.
func (g *Guard) check(ctx context.Context, img image.Image, seed *nn.Seed, config Config, inspect inspector) (Verdict, error) {
	w, err := g.workspaces.acquire(ctx)
	if err != nil {
		return refusal(err)
	}
	defer g.workspaces.release(w)
	w.tape.SetThreads(g.threads)
	c := &w.check
	*c = check{Guard: g, w: w, ctx: ctx, evidence: config, inspect: inspect, search: search{Screen: g.screen, tape: &w.tape}}
	if seed != nil {
		c.draws = *seed
	} else {
		_, _ = rand.Read(c.draws[:]) // never fails
	}
	if animation, ok := img.(*pixels.Animation); ok {
		err = c.judgeEach(animation)
	} else {
		err = c.judge(pixels.Frame{Image: img}) // the loop would allocate
	}
	if err != nil {
		return refusal(err)
	}
	return c.worst, nil
}

// judgeEach judges frames until no later one could be worse.
func (c *check) judgeEach(animation *pixels.Animation) error {
	for frame, err := range pixels.Frames(c.ctx, animation) {
		if err == nil {
			err = c.judge(frame)
		}
		if err != nil || c.worst.Blocked || c.worst.Flagged && c.screen.policy.IsZero() {
			return err
		}
	}
	return nil
}

// judge scores and screens a frame, and keeps its verdict if that is the worst so far.
func (c *check) judge(frame pixels.Frame) error {
	still := stillOf(frame.Image)
	e := c.w.start(c.ctx, c.evidence, still.shown)
	v, err := c.scoreWithMemory(e)
	if err != nil {
		return err
	}
	attacked, unusual := v.Flagged, v.Reason == ReasonAttack
	logits := e.View(nil, 0).Logits.Data
	found, err := c.screenFrame(still, logits, v.Label)
	if err != nil {
		return err
	}
	v.Frame = frame.Index
	v.add(found.reason)
	c.remember(v)

	// The calibration says nothing of blocked images, nor of how many frames an image has.
	first := c.worst.PValue == 0
	if first && found.reason != ReasonClass {
		c.recent.add(unusual)
	}
	if !first && !v.worseThan(c.worst) {
		return nil
	}
	c.worst = v
	if err := c.addLabels(e, attacked); err != nil || c.inspect == nil {
		return err
	}
	return c.inspect(e, found)
}

// screenFrame applies the policy. Detectors that vouch only for the label see nothing wrong with an attack that keeps a
// blocked label and lowers its probability, so under them the label itself blocks.
func (c *check) screenFrame(frame still, logits []float32, label int) (finding, error) {
	if c.config.VouchesForLabel && slices.Contains(c.screen.labels, label) {
		return finding{reason: ReasonClass}, nil
	}
	return c.search.inFrame(frame, logits)
}

// score returns the detectors' verdict.
func (c *check) score(e *Evidence) (v Verdict, err error) {
	if err = e.Tape.Err(); err != nil {
		return v, err
	}
	c.w.row = slices.Grow(c.w.row[:0], len(c.names))[:len(c.names)]
	// The detectors go first, so that they can join the image's own pass with one of theirs.
	if err = c.config.Score(e, c.w.row); err != nil {
		return v, err
	}
	v.Scores = make(map[string]float64, len(c.w.row))
	for i, name := range c.names {
		v.Scores[name] = float64(c.w.row[i])
	}
	v.PValue = c.reference.pValue(c.w.row)
	if v.PValue <= c.fpr+roundOff {
		v.add(ReasonAttack)
	}
	v.Prediction, err = e.predict(e.View(nil, 0).Logits)
	return v, err
}

// addLabels gives the worst verdict its top classes, and a recovered label if the frame looks attacked.
func (c *check) addLabels(e *Evidence, attacked bool) (err error) {
	if c.top > 0 {
		c.worst.Top, err = c.screen.info.Top(e.View(nil, 0).Logits.Data, c.top)
	}
	if err == nil && attacked && c.config.Recovery != nil {
		c.worst.Recovered = new(nn.Prediction)
		*c.worst.Recovered, err = c.config.Recover(e)
	}
	return err
}
