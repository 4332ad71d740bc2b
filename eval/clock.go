package eval

import (
	"reflect"
	"sync/atomic"
	"time"

	"github.com/vitshield/vitshield/attack"
)

// Progress is where a run stands.
type Progress struct {
	Stage string
	// Done and Total count checks and attacks, one for each image. Total is an estimate, which can change.
	Done, Total int
	// Left estimates the time to go, and is zero until there is something to go by.
	Left time.Duration
}

// The clock tells kinds of work apart by these names. Work of the kind "" is too small or too uncertain to plan.
const checking = "check"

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
func (c *clock) tick(kind, stage string, took time.Duration) {
	if w := c.kinds[kind]; w != nil {
		c.done, w.left = c.done+1, max(w.left-1, 0)
		if took > 0 {
			w.timed, w.took = w.timed+1, w.took+took
		}
	}
	c.show(stage)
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
	const withGradient, adaptive, unknown = 2.5, 400, 50
	switch method := a.Method.(type) {
	case nil:
		return adaptive
	case attack.Square:
		return float64(method.Queries) / 2
	}
	if v := reflect.Indirect(reflect.ValueOf(a.Method)); v.Kind() == reflect.Struct {
		if steps := v.FieldByName("Steps"); steps.IsValid() && steps.CanInt() {
			return withGradient*float64(steps.Int()) + 2
		}
	}
	return unknown
}
