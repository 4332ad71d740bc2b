package attack

import (
	"fmt"
	"math"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// A Climb is what the attacks share whose change has a shape of its own, such as a flow or a map of colours. They take
// signed steps with momentum, and return the iterate on which the true label did worst.
type Climb struct {
	Steps int `key:"steps" min:"1"`
	// StopEarly ends at the first iterate on which a wrong logit leads by the Confidence.
	StopEarly  bool    `key:"stop-early"`
	Confidence float32 `key:"confidence" min:"0"`
}

// A shape makes an image from values in [−1,1], which start at zero.
type shape struct {
	values nn.Tensor
	// render returns the canvas, which the loop then clips to [0,1].
	render func(values nn.Tensor) nn.Tensor
	// seen, if set, returns what the model gets in the canvas's place.
	seen func(canvas nn.Tensor) nn.Tensor
	// restrict, if set, may zero parts of a gradient before the step.
	restrict func(grad []float32, step int)
}

func (c Climb) perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int, shapeOf func(job) shape) error {
	if err := positive("the number of steps", c.Steps); err != nil {
		return err
	}
	if !(c.Confidence >= 0) {
		return fmt.Errorf("the confidence must be zero or more, not %g", c.Confidence)
	}
	return eachImage(t, dst, m, x, y, func(j job) error { return c.climb(j, shapeOf(j)) })
}

func (c Climb) climb(j job, s shape) error {
	t, lowest := j.t, float32(math.Inf(1))
	gradient := func(step int, slope *slopes) ([]float32, error) {
		watched := t.Watch(s.values)
		canvas := t.Clamp(s.render(watched), 0, 1)
		seen := canvas
		if s.seen != nil && t.Err() == nil {
			seen = s.seen(canvas)
		}
		if err := t.Err(); err != nil {
			return nil, err
		}
		logits := j.exactLogits(t, seen, nil)
		if _, err := j.predict(t, logits); err != nil {
			return nil, err
		}
		lead := Lead(t, logits, j.label).Data[0]
		if lead < lowest {
			lowest = lead
			copy(j.adv.Data, canvas.Data)
		}
		if step == c.Steps || c.StopEarly && lead < -c.Confidence {
			return nil, nil
		}
		grad, err := slope.of(t, crossEntropy(t, logits, []int{j.label}), watched)
		return grad.Data, err
	}
	velocity := t.Zeros(len(s.values.Data)).Data
	update := func(values, grad []float32, step int) {
		if s.restrict != nil {
			s.restrict(grad, step)
		}
		size := max(0.5, 1/float32(c.Steps)) * fading(step, c.Steps) // even one step reaches the limit
		for i, v := range accumulate(velocity, grad, 0.5) {
			values[i] = clamp(values[i]+signed(size, v), -1, 1)
		}
	}
	return j.descend(descent{values: s.values.Data, steps: c.Steps, gradient: gradient, update: update})
}

// grid returns zeros for a coarse field over the canvas, with a number of cells along its short side.
func (j job) grid(cells, channels int) nn.Tensor {
	height, width := j.clean.Dim(1), j.clean.Dim(2)
	along := func(side int) int { return min(side, side*min(cells, side)/min(height, width)) }
	return j.t.Zeros(1, along(height), along(width), channels)
}

// enlarge interpolates a coarse field to the canvas's size.
func (j job) enlarge(field nn.Tensor, f pixels.Filter) nn.Tensor {
	for axis := 2; axis >= 1; axis-- {
		field = j.t.Resample(field, axis, f.Taps(field.Dim(axis), j.clean.Dim(axis)))
	}
	return field
}

// within returns the clean canvas plus a change in [−1,1] times an L∞ budget.
func (j job) within(eps float32, change nn.Tensor) nn.Tensor {
	return j.t.Add(j.t.Scale(change, j.ball(nil, LInf, eps).eps), j.clean)
}

// pixel returns the side of one of the model's pixels on the canvas.
func (j job) pixel() float64 { return math.Sqrt(float64(j.density(j.clean))) }
