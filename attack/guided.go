package attack

import (
	"errors"
	"math"

	"github.com/vitshield/vitshield/nn"
)

// Guided is projected ascent for attacks that work out their own direction, such as those on a detector. Under [Run], it shows
// its guide the very pixels that the saved image will give. It returns the iterate of lowest cost.
type Guided struct {
	// Eps is the budget. Step, the length of the first step, shrinks along a cosine to a tenth of that.
	Eps, Step float32
	Steps     int
	Norm      Norm
	// Momentum is the share of the earlier directions that each step keeps.
	Momentum float32
	// Guide is called once for each image. Its result is called on each iterate with the model's input, [1,H,W,3], which is watched.
	Guide func(t *nn.Tape, label int) func(input nn.Tensor) (Advice, error)
}

// Advice is what a guide makes of an iterate.
type Advice struct {
	// Direction is the way to go, with the input's shape. The zero Tensor ends the attack.
	Direction nn.Tensor
	// Cost ranks the iterates. Of equal costs, the later wins.
	Cost float64
}

// Goal returns the budget.
func (g Guided) Goal() Goal { return Goal{Eps: g.Eps, Norm: g.Norm} }

// Perturb implements [Attack].
func (g Guided) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if err := (PGD{Eps: g.Eps, Step: g.Step, Steps: g.Steps, Norm: g.Norm, Momentum: g.Momentum}).check(m.Info()); err != nil {
		return err
	}
	if g.Guide == nil {
		return errors.New("the attack has no guide")
	}
	return eachImage(t, dst, m, x, y, g.follow)
}

func (g Guided) follow(j job) error {
	t, advise, lowest := j.t, g.Guide(j.t, j.label), math.Inf(1)
	x, velocity, ball := t.Clone(j.adv), t.Zeros(len(j.adv.Data)), j.ball(j.clean.Data, g.Norm, g.Eps)
	gradient := func(step int, slope *slopes) ([]float32, error) {
		// The guide's own backward passes stop at a copy, short of the resize.
		exact := t.Clone(j.exactInput(t, x))
		advice, err := advise(t.Watch(exact))
		if err != nil {
			return nil, err
		}
		if advice.Cost <= lowest {
			lowest = advice.Cost
			copy(j.adv.Data, x.Data)
		}
		if advice.Direction.Data == nil || step == g.Steps {
			return nil, nil
		}
		watched := t.Watch(x)
		grad, err := slope.of(t, t.Mul(j.input(t, watched), advice.Direction), watched)
		return grad.Data, err
	}
	update := func(values, grad []float32, step int) {
		share := 0.55 + 0.45*math.Cos(math.Pi*float64(step)/float64(g.Steps))
		ball.advance(values, accumulate(velocity.Data, grad, g.Momentum), g.Step*float32(share))
	}
	return j.descend(descent{values: x.Data, steps: g.Steps, gradient: gradient, update: update})
}
