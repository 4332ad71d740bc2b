package attack

import (
	"errors"
	"fmt"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// PGD is projected gradient ascent on a loss (Madry et al., 2018). With other settings it is FGSM, the momentum, diverse-input
// and translation-invariant attacks, and the loop of SGM, Self-Ensemble and Token Refinement. It returns its last iterate.
type PGD struct {
	// Eps is the budget and Step the length of one step, both in the Norm.
	Eps, Step float32
	Steps     int
	Norm      Norm
	// RandomStart starts from a random point within the budget.
	RandomStart bool
	// Targeted lowers the loss of the class Target, instead of raising that of the true label.
	Targeted bool
	Target   int
	// Objective is what the steps raise. Nil means cross-entropy.
	Objective Objective
	// Loss is a bare function in the Objective's place. It has no name, so the attack has no [Identity].
	Loss nn.Loss

	// Momentum is the share of the earlier gradients that each step keeps.
	Momentum float32
	// Diversity is the chance that a step sees the input shrunk by up to a tenth, at a random place on black.
	Diversity float32
	// Smoothing is the radius, in pixels of the model's input, of a Gaussian blur of the gradient.
	Smoothing int
}

// An Objective is a loss that names itself and its settings.
type Objective interface {
	// Loss gets the model and its input, after any resize.
	Loss(t *nn.Tape, m nn.Model, x nn.Tensor, y []int) nn.Tensor
	Identity() string
}

// NewPGD returns ten L∞ steps of a quarter of eps. As in ViTGuard, there is no random start.
func NewPGD(eps float32) PGD { return PGD{Eps: eps, Step: eps / 4, Steps: 10} }

// NewFGSM returns the fast gradient sign method (Goodfellow et al., 2015): one step of eps.
func NewFGSM(eps float32) PGD { return PGD{Eps: eps, Step: eps, Steps: 1} }

// NewMIFGSM returns [NewPGD] with a momentum of 1 (Dong et al., 2018).
func NewMIFGSM(eps float32) PGD {
	p := NewPGD(eps)
	p.Momentum = 1
	return p
}

// NewDIFGSM returns [NewPGD] with diverse inputs on half of its steps (Xie et al., 2019).
func NewDIFGSM(eps float32) PGD {
	p := NewPGD(eps)
	p.Diversity = 0.5
	return p
}

// NewTIFGSM returns [NewDIFGSM] with its gradient blurred over 15×15 pixels (Dong et al., 2019).
func NewTIFGSM(eps float32) PGD {
	p := NewDIFGSM(eps)
	p.Smoothing = 7
	return p
}

// Goal returns the budget and the target.
func (p PGD) Goal() Goal { return Goal{p.Eps, p.Norm, p.Targeted, p.Target} }

func (p PGD) startsWithPlainPass() bool {
	return p.Loss == nil && p.Objective == nil && !p.RandomStart && p.Diversity == 0
}

func (p PGD) loss() nn.Loss {
	switch {
	case p.Loss != nil:
		return p.Loss
	case p.Objective != nil:
		return p.Objective.Loss
	}
	return plainLoss
}

func (p PGD) check(info nn.Info) error {
	err := errors.Join(p.Norm.check(p.Eps), positive("the step", p.Step), positive("the number of steps", p.Steps))
	if !(p.Momentum >= 0 && p.Momentum <= 1 && p.Diversity >= 0 && p.Diversity <= 1 && p.Smoothing >= 0) {
		return fmt.Errorf("momentum (%g) and diversity (%g) must be in [0,1], and smoothing (%d) not negative", p.Momentum, p.Diversity, p.Smoothing)
	}
	if p.Targeted {
		return errors.Join(err, checkClass(info, "target", p.Target))
	}
	return err
}

// Identity names the attack and all its settings.
func (p PGD) Identity() string { return setting.Identity("pgd", p) }

// Perturb implements [Attack]. The whole batch shares each pass.
func (p PGD) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	s, err := begin(dst, m, x, y)
	if err == nil {
		err = p.check(s.info)
	}
	if err != nil {
		return err
	}
	defer t.Rewind(t.Mark())
	loss, step := p.loss(), p.Step
	if p.Targeted {
		y, step = t.Ints(len(y)), -step
		for i := range y {
			y[i] = p.Target
		}
	}
	for i := 0; p.RandomStart && i < len(y); i++ {
		s.ball(x.Item(i), p.Norm, p.Eps).sample(dst.Item(i), t.Rand())
	}
	var velocity nn.Tensor
	if p.Momentum > 0 {
		velocity = t.Zeros(x.Shape()...)
	}
	var slope slopes
	for range p.Steps {
		mark, adv := t.Mark(), t.Watch(dst)
		input := diversify(t, blurGradient(t, s.input(t, adv), p.Smoothing), p.Diversity)
		grad, err := slope.of(t, loss(t, s.model, input, y), adv)
		if err != nil {
			return err
		}
		for i := range y {
			direction := grad.Item(i)
			if p.Momentum > 0 {
				direction = accumulate(velocity.Item(i), direction, p.Momentum)
			}
			s.ball(x.Item(i), p.Norm, p.Eps).advance(dst.Item(i), direction, step)
		}
		s.steps++
		t.Rewind(mark)
	}
	return slope.err()
}

// accumulate adds a gradient, scaled to a mean magnitude of one, to the decayed velocity, which it returns.
func accumulate(velocity, grad []float32, momentum float32) []float32 {
	sum := 0.0
	for _, g := range grad {
		sum += float64(abs(g))
	}
	kernel.Scale(velocity, velocity, momentum)
	addScaled(velocity, grad, 1, sum/float64(len(grad)))
	return velocity
}
