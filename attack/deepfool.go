package attack

import (
	"errors"
	"fmt"
	"math"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// DeepFool (Moosavi-Dezfooli et al., 2016) seeks the smallest L2 change. Each step takes the model to be linear, and crosses the
// nearest boundary between classes. It stops at the first wrong answer.
type DeepFool struct {
	Steps int `key:"steps" min:"1"`
	// Candidates is how many of the likeliest classes are tried, the label among them. Each of the others costs a backward pass a step.
	Candidates int
	// Overshoot is the share of a step by which it goes past the boundary.
	Overshoot float32
}

// NewDeepFool returns up to 50 steps among ten classes, with an overshoot of 0.02.
func NewDeepFool() DeepFool { return DeepFool{Steps: 50, Candidates: 10, Overshoot: 0.02} }

// Identity names the attack and all its settings.
func (d DeepFool) Identity() string { return setting.Identity("deepfool", d) }

// Perturb implements [Attack].
func (d DeepFool) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if d.Candidates < 2 {
		return fmt.Errorf("there must be two candidate classes or more, not %d", d.Candidates)
	}
	if err := errors.Join(positive("the number of steps", d.Steps), positive("the overshoot", d.Overshoot)); err != nil {
		return err
	}
	return eachImage(t, dst, m, x, y, d.cross)
}

// leastGap, in logits, keeps steps from dwindling as the boundary nears, where the rounding in a resize would outweigh them.
const leastGap = 0.01

func (d DeepFool) cross(j job) error {
	t, normal := j.t, j.t.Empty(len(j.adv.Data)).Data
	var slope slopes
	for j.steps = 0; j.steps < d.Steps; j.steps++ {
		mark, watched := t.Mark(), t.Watch(j.adv)
		logits := j.exactLogits(t, watched, nil)
		if nn.Argmax(logits.Data) != j.label {
			break
		}
		nearest, gap := math.Inf(1), 0.0
		for _, class := range ranked(logits.Data, d.Candidates)[1:] {
			behind := gapBetween(t, logits, class, j.label)
			grad, err := slope.of(t, behind, watched)
			if err != nil {
				return err
			}
			need := leastGap - float64(behind.Data[0])
			if distance := need / math.Sqrt(dot(grad.Data, grad.Data)); distance < nearest {
				nearest, gap = distance, need
				copy(normal, grad.Data)
			}
		}
		if gap == 0 {
			return fmt.Errorf("%w: it is zero", ErrBadGradient)
		}
		j.gain(normal, gap*float64(1+d.Overshoot))
		t.Rewind(mark)
	}
	return nil
}

// gain moves the image along a gradient until a linear model gains the gap. Where it will be rounded, only whole levels count.
func (j job) gain(grad []float32, gap float64) {
	x, size := j.adv.Data, float32(gap/dot(grad, grad))
	gained := func() (levels float64) {
		for i, g := range grad {
			levels += float64(g) * float64(level(clamp(x[i]+size*g, 0, 1))-level(x[i]))
		}
		return levels / 255
	}
	for tries := 0; j.file != nil && tries < 40 && gained() < gap; tries++ {
		size *= 1.2
	}
	for i, g := range grad {
		x[i] = clamp(x[i]+size*g, 0, 1)
	}
}
