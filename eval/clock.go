package eval

import (
	"sync/atomic"
	"time"
)

// Progress is where a run stands.
type Progress struct {
	Stage string
	// Done and Total count checks and attacks, one for each image. Total is an estimate, which can change.
	Done, Total int
	// Left estimates the time to go, and is zero until there is something to go by.
	Left time.Duration
}

// A stage is some work as the clock knows it: by a kind, within which every image takes about as long, and a title.
type stage struct{ kind, title string }

const checks, moderating = "check", "moderate"

func checking(what string) stage { return stage{checks, "checking " + what} }

// aside is work that is too small or too uncertain to plan.
func aside(title string) stage { return stage{title: title} }

func attacking(a Attack) string { return "attack " + a.Name }

// A clock estimates the time left: from each kind of work's own pace once that is known, and until then from its passes.
type clock struct {
	report  func(Progress)
	workers int
	kinds   map[string]*workload
	done    int
	pass    atomic.Int64 // the last plain pass's duration
}

type workload struct {
	left, timed int
	passes      float64
	took        time.Duration
}

func newClock(workers int, report func(Progress)) *clock {
	return &clock{report: report, workers: workers, kinds: map[string]*workload{}}
}

func (c *clock) plan(kind string, images int, passes float64) {
	if c.kinds[kind] == nil {
		c.kinds[kind] = &workload{passes: passes}
	}
	c.kinds[kind].left += images
}

// expect replaces the number of images left of a planned kind.
func (c *clock) expect(kind string, left int) {
	if w := c.kinds[kind]; w != nil {
		w.left = left
	}
}

func (c *clock) passTook(d time.Duration) { c.pass.Store(int64(d)) }

// tick counts one image, which took no time if the store had it.
func (c *clock) tick(s stage, took time.Duration) {
	if w := c.kinds[s.kind]; w != nil {
		c.done++
		w.left = max(w.left-1, 0)
		if took > 0 {
			w.timed, w.took = w.timed+1, w.took+took
		}
	}
	c.show(s.title)
}

// aside shows how far some work has come that isn't part of the plan.
func (c *clock) aside(stage string, done, total int) {
	if c.report != nil {
		c.report(Progress{Stage: stage, Done: done, Total: total})
	}
}

func (c *clock) show(stage string) {
	if c.report == nil {
		return
	}
	p := Progress{Stage: stage, Done: c.done, Total: c.done}
	for _, w := range c.kinds {
		each := time.Duration(w.passes * float64(c.pass.Load()))
		if w.timed > 0 {
			each = w.took / time.Duration(w.timed)
		}
		p.Total, p.Left = p.Total+w.left, p.Left+each*time.Duration(w.left)/time.Duration(c.workers)
	}
	c.report(p)
}

// passes guesses what an attack on one image costs, in plain passes of the model.
func passes(a Attack) float64 {
	const usual, adaptive = 40, 400
	if a.Adapt != nil {
		return adaptive
	}
	return usual
}
