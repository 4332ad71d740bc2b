package attack

import (
	"errors"
	"fmt"
	"math"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// CW is the L2 attack of Carlini and Wagner (2017), with a fixed weight. Adam lowers the squared distance from the image plus
// Weight times the true label's margin. It returns the closest iterate that reached the Confidence, or else the one that came nearest.
type CW struct {
	// Weight is the paper's c. On a file with more pixels than the model sees, it is raised in proportion, as the distance is.
	Weight float32
	// Confidence is the paper's κ: how far a wrong logit must lead the true one.
	Confidence float32 `key:"confidence" help:"how far a wrong logit must lead" min:"0"`
	Rate       float32 `key:"step"`
	Steps      int     `key:"steps" min:"1"`
	// StopEarly, once there is a success, ends when the cost has risen over a tenth of the steps. All the steps find a smaller change.
	StopEarly bool `key:"stop-early"`
	// Penalised, if set, makes the pass over the model's input. Beside the logits it gives a penalty, shape [1], which counts as
	// part of the distance, and is raised on a large file as Weight is.
	Penalised func(t *nn.Tape, input nn.Tensor) (logits, penalty nn.Tensor)
}

// NewCW returns a weight of 1, no confidence, and up to 50 steps at a rate of 0.01. ViTGuard takes a confidence of 50, and
// all of 30 steps.
func NewCW() CW { return CW{Weight: 1, Rate: 0.01, Steps: 50, StopEarly: true} }

// Identity names the attack and all its settings.
func (c CW) Identity() string { return setting.Identity("cw", c) }

// Perturb implements [Attack].
func (c CW) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if !(c.Confidence >= 0) {
		return fmt.Errorf("the confidence must be zero or more, not %g", c.Confidence)
	}
	if err := errors.Join(positive("the weight", c.Weight), positive("the rate", c.Rate), positive("the number of steps", c.Steps)); err != nil {
		return err
	}
	return eachImage(t, dst, m, x, y, c.minimise)
}

// squeeze keeps black and white off the ends of tanh, where they could never move. It is well under half a level.
const squeeze = 1e-3

func (c CW) pass(j job, x nn.Tensor) (logits, penalty nn.Tensor) {
	if c.Penalised == nil {
		return j.exactLogits(j.t, x, nil), j.t.Zeros(1)
	}
	logits, penalty = c.Penalised(j.t, j.exactInput(j.t, x))
	return logits, j.t.Scale(penalty, j.density(x))
}

func (c CW) minimise(j job) error {
	t, x, w := j.t, j.t.Clone(j.adv), j.t.Empty(len(j.adv.Data)).Data
	for i, v := range x.Data {
		w[i] = float32(math.Atanh(float64(2*v-1) * (1 - squeeze)))
	}
	weight := c.Weight * j.density(x)
	closest, nearest, lastCost, everWrong := math.Inf(1), float32(math.Inf(1)), math.Inf(1), false
	gradient := func(step int, slope *slopes) ([]float32, error) {
		for i := 0; step > 0 && i < len(w); i++ {
			x.Data[i] = 1 / (1 + float32(math.Exp(-2*float64(w[i])))) // (tanh w + 1)/2
		}
		watched := t.Watch(x)
		logits, penalty := c.pass(j, watched)
		ahead := Lead(t, logits, j.label)
		if err := t.Err(); err != nil {
			return nil, err
		}
		value, distance := ahead.Data[0], squaredDistance(x.Data, j.clean.Data)+float64(penalty.Data[0])
		reached, found := value < -c.Confidence, !math.IsInf(closest, 1)
		// Short of the confidence, the penalty counts against the margin, but never makes a right answer beat a wrong one.
		gap, wrong := value+penalty.Data[0]/weight, value < 0
		nearer := wrong && !everWrong || wrong == everWrong && gap < nearest
		if reached && distance < closest || !found && nearer {
			copy(j.adv.Data, x.Data)
		}
		if nearer {
			nearest, everWrong = gap, wrong
		}
		if reached {
			closest = min(closest, distance)
		}
		if step%max(1, c.Steps/10) == 0 {
			cost := distance + float64(weight*max(value, -c.Confidence))
			if c.StopEarly && found && cost > lastCost {
				return nil, nil
			}
			lastCost = cost
		}
		if closest == 0 || step == c.Steps {
			return nil, nil
		}
		grad, loss := t.Grad(watched), penalty // zero: a margin that is wide enough costs nothing, and needs no backward pass
		if !reached {
			loss = t.Add(loss, t.Scale(ahead, weight))
		}
		if loss.Tracked() || !reached {
			var err error
			if grad, err = slope.of(t, loss, watched); err != nil {
				return nil, err
			}
		}
		for i, v := range x.Data {
			grad.Data[i] = (grad.Data[i] + 2*(v-j.clean.Data[i])) * 2 * max(v*(1-v), squeeze/2)
		}
		return grad.Data, nil
	}
	return j.descend(descent{values: w, steps: c.Steps, gradient: gradient, update: adam(t, len(w), constant(c.Rate))})
}
