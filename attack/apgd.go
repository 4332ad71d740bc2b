package attack

import (
	"errors"
	"fmt"
	"math"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// APGD is Auto-PGD in L∞ (Croce and Hein, 2020): ascent with momentum from a random start, which halves its step and returns to
// its best point whenever progress stalls. It returns the last iterate that fooled the model, or else the clean image.
type APGD struct {
	Eps   float32 `key:"eps"`
	Steps int     `key:"steps" min:"1"`
	// Loss is "ce" for the cross-entropy, or "dlr" for the difference-of-logits ratio, which a model can't hide by
	// scaling its logits. The ratio needs three classes; with two it is the plain margin.
	Loss string `key:"loss" help:"what apgd raises: ce or dlr" oneof:"ce dlr"`
	// StopEarly ends at the first iterate that fools the model.
	StopEarly bool `key:"stop-early" help:"stop at the first success; cw and adaptive do unless this is =false"`
}

// NewAPGD returns 100 steps on the cross-entropy.
func NewAPGD(eps float32) APGD { return APGD{Eps: eps, Steps: 100, Loss: "ce"} }

// Goal returns the budget.
func (a APGD) Goal() Goal { return Goal{Eps: a.Eps} }

// Identity names the attack and all its settings.
func (a APGD) Identity() string { return setting.Identity("apgd", a) }

// Perturb implements [Attack].
func (a APGD) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if err := errors.Join(LInf.check(a.Eps), positive("the number of steps", a.Steps)); err != nil {
		return err
	}
	if a.Loss != "" && a.Loss != "ce" && a.Loss != "dlr" {
		return fmt.Errorf("unknown loss %q: use ce or dlr", a.Loss)
	}
	return eachImage(t, dst, m, x, y, a.ascend)
}

func (a APGD) ascend(j job) error {
	t, b := j.t, j.ball(j.clean.Data, LInf, a.Eps)
	x, best, bestGrad := t.Clone(j.clean), t.Clone(j.clean), t.Clone(j.clean)
	b.sample(x.Data, t.Rand())
	previous, control := t.Clone(x), newStepControl(a.Steps, 2*b.eps)
	var slope slopes
	for step := 0; ; step++ {
		mark, watched := t.Mark(), t.Watch(x)
		logits := j.exactLogits(t, watched, nil)
		fooled := nn.Argmax(logits.Data) != j.label && t.Err() == nil
		if fooled {
			copy(j.adv.Data, x.Data)
		}
		if j.steps = step; step == a.Steps || fooled && a.StopEarly {
			return slope.err()
		}
		loss := a.loss(t, logits, j.label)
		grad, err := slope.of(t, loss, watched)
		if err != nil {
			return err
		}
		improved, halved := control.observe(step, loss.Data[0])
		if improved {
			copy(best.Data, x.Data)
			copy(bestGrad.Data, grad.Data)
		}
		if halved {
			copy(x.Data, best.Data)
			grad = bestGrad
		}
		pull := float32(0.75)
		if step == 0 {
			pull = 1
		}
		for i, v := range x.Data {
			ahead := b.limit(i, v+signed(control.size, grad.Data[i]))
			x.Data[i], previous.Data[i] = b.limit(i, v+pull*(ahead-v)+(1-pull)*(v-previous.Data[i])), v
		}
		t.Rewind(mark)
	}
}

func (a APGD) loss(t *nn.Tape, logits nn.Tensor, label int) nn.Tensor {
	if a.Loss != "dlr" {
		return crossEntropy(t, logits, []int{label})
	}
	loss := t.Scale(Lead(t, logits, label), -1)
	if top := ranked(logits.Data, 3); len(top) == 3 {
		loss = t.Div(loss, t.Shift(gapBetween(t, logits, top[0], top[2]), 1e-12))
	}
	return loss
}

// stepControl decides, at the end of ever shorter windows, whether to halve APGD's step.
type stepControl struct {
	size                    float32
	window, shrink, minimum int
	checkAt, rises          int
	last, best, bestAtCheck float32
	justHalved              bool
}

func newStepControl(steps int, size float32) stepControl {
	share := func(part float64) int { return max(1, int(part*float64(steps))) }
	return stepControl{
		size: size, window: share(0.22), shrink: share(0.03), minimum: share(0.06), checkAt: share(0.22),
		best: float32(math.Inf(-1)), justHalved: true,
	}
}

// observe takes the loss after a number of steps, and reports whether it is the best yet and whether the step has been halved.
func (c *stepControl) observe(step int, loss float32) (improved, halved bool) {
	if step > 0 && loss > c.last {
		c.rises++
	}
	improved = loss > c.best
	c.last, c.best = loss, max(c.best, loss)
	if step < c.checkAt {
		return improved, false
	}
	halved = 4*c.rises <= 3*c.window || !c.justHalved && c.best <= c.bestAtCheck
	if halved {
		c.size /= 2
	}
	c.window = max(c.window-c.shrink, c.minimum)
	c.checkAt, c.rises, c.bestAtCheck, c.justHalved = step+c.window, 0, c.best, halved
	return improved, halved
}
