package attack

import (
	"math"

	"github.com/vitshield/vitshield/nn"
)

// A descent is the loop of the attacks that have no budget. It lowers a cost over some values, which the attack maps to an image.
type descent struct {
	values []float32
	steps  int
	// gradient looks at the present values, and returns the cost's gradient for them, or nil to stop. Its last call, after the
	// last step, is only to look.
	gradient func(step int, slope *slopes) ([]float32, error)
	// update takes one step.
	update updater
	// pixels keeps the values in [0,1].
	pixels bool
}

// An updater moves values down a gradient. Steps count from zero.
type updater func(values, grad []float32, step int)

// adam returns an updater for n values, whose rate follows a schedule.
func adam(t *nn.Tape, n int, rate func(step int) float32) updater {
	m, v := t.Zeros(n), t.Zeros(n)
	return func(values, grad []float32, step int) {
		a := nn.DefaultAdam(rate(step))
		a.Epsilon = 1e-16 // a confident model's gradient, spread over a large file, is far below the usual 1e-8
		a.Step(values, grad, m.Data, v.Data, step+1)
	}
}

// fading falls along a cosine, from one at the first step to a tenth after the last.
func fading(step, steps int) float32 {
	return float32(0.55 + 0.45*math.Cos(math.Pi*float64(step)/float64(steps)))
}

func constant(rate float32) func(int) float32 { return func(int) float32 { return rate } }

func (j job) descend(d descent) error {
	var slope slopes
	for step := 0; ; step++ {
		mark := j.t.Mark()
		grad, err := d.gradient(step, &slope)
		if j.steps = step; err != nil {
			return err
		}
		if grad == nil || step == d.steps {
			return slope.err()
		}
		d.update(d.values, grad, step)
		for i := 0; d.pixels && i < len(d.values); i++ {
			d.values[i] = clamp(d.values[i], 0, 1)
		}
		j.t.Rewind(mark)
	}
}
