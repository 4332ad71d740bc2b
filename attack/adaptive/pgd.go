package adaptive

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// PGD looks for an image that the guard labels wrongly and doesn't flag. It differentiates [detect.Guard.Margin], averaged over
// draws of the guard's randomness, and alternates between fooling and hiding, each step without the part that would undo the other
// (orthogonal PGD: Bryniarski et al., 2021). Start from [NewPGD].
type PGD struct {
	Guard *detect.Guard `key:"-"`
	// Eps is the budget and Step the length of the first step, both in the Norm.
	Eps, Step float32
	Norm      attack.Norm
	Steps     int
	// Draws is the number of the guard's draws in a step. Time and memory grow with it.
	Draws int
	// StopEarly ends the attack once the image is wrong, and has passed in eight draws running.
	StopEarly bool
	// Seed, if set, is the guard's own seed, as given to CheckSeeded. The attack then aims at that one draw.
	Seed *nn.Seed
}

// NewPGD returns up to 40 L∞ steps of two draws each.
func NewPGD(g *detect.Guard, eps float32) PGD {
	return PGD{Guard: g, Eps: eps, Step: eps / 2, Steps: 40, Draws: 2, StopEarly: true}
}

const (
	maxDraws     = 64
	enoughPasses = 8
	momentum     = 0.5
	// confidence is how far a wrong logit should lead, so that another CPU's rounding can't restore the label.
	confidence = 0.5
)

// Goal returns the budget.
func (p PGD) Goal() attack.Goal { return attack.Goal{Eps: p.Eps, Norm: p.Norm} }

// Identity names the attack and all its settings, but not the guard, which a store must name beside it.
func (p PGD) Identity() string { return setting.Identity("adaptive", p) }

// Perturb implements [attack.Attack]. m must be the guard's model.
func (p PGD) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if err := checkModel(p.Guard, m); err != nil {
		return err
	}
	if p.Draws < 1 || p.Draws > maxDraws {
		return fmt.Errorf("the number of draws must be from 1 to %d, not %d", maxDraws, p.Draws)
	}
	if p.Seed != nil {
		p.Draws = 1
		var next nn.Seed // the caller's draws must not go on from the guard's seed
		for i := 0; i < len(next); i += 8 {
			binary.LittleEndian.PutUint64(next[i:], t.Rand().Uint64())
		}
		defer t.Seed(next)
	}
	return attack.Guided{
		Eps: p.Eps, Step: p.Step, Steps: p.Steps, Norm: p.Norm, Momentum: momentum,
		Guide: func(t *nn.Tape, label int) func(nn.Tensor) (attack.Advice, error) {
			return (&search{PGD: p, t: t, label: label}).advise
		},
	}.Perturb(t, dst, m, x, y)
}

// A search is the attack on one image.
type search struct {
	PGD
	t      *nn.Tape
	label  int
	passes int // draws running in which the image got through
}

func (s *search) advise(x nn.Tensor) (attack.Advice, error) {
	t := s.t
	if s.Seed != nil {
		t.Seed(*s.Seed)
	}
	e := s.Guard.Config().Evidence(t, x)
	lead, draws := attack.Lead(t, e.View(nil, 0).Logits, s.label), make([]nn.Tensor, s.Draws)
	for i := range draws {
		draws[i] = s.Guard.Margin(e.Redraw())
	}
	margins := t.Concat(0, draws...)
	margin := t.Mean(margins, 0)
	if err := t.Err(); err != nil {
		return attack.Advice{}, err
	}
	shortfall, flagged := max(0, lead.Data[0]+confidence), slices.Max(margins.Data) > 0
	if s.passes += s.Draws; shortfall > 0 || flagged {
		s.passes = 0
	}
	if s.StopEarly && (s.passes >= enoughPasses || s.Seed != nil && s.passes > 0) {
		return attack.Advice{Cost: math.Inf(-1)}, nil
	}
	advice := attack.Advice{Cost: math.MaxFloat64}
	if lead.Data[0] < 0 {
		advice.Cost = float64(margin.Data[0] + shortfall)
	}
	fool, hide := descent(t, lead, x), descent(t, margin, x)
	if t.Err() == nil && flagged && kernel.Dot(hide.Data, hide.Data) == 0 {
		return advice, fmt.Errorf("%w: the detectors' is zero", attack.ErrBadGradient)
	}
	pursue, spare := hide, fool
	if shortfall > 0 {
		pursue, spare = fool, hide
	}
	if along := kernel.Dot(pursue.Data, spare.Data); along < 0 {
		kernel.Axpy(pursue.Data, spare.Data, -along)
	}
	advice.Direction = pursue
	return advice, t.Err()
}

// descent returns the direction in which a loss falls fastest, of length one, or zero if there is none.
func descent(t *nn.Tape, loss, x nn.Tensor) nn.Tensor {
	t.Fail(t.Backward(loss))
	d := t.Clone(t.Grad(x))
	if length := math.Sqrt(float64(kernel.Dot(d.Data, d.Data))); length != 0 {
		kernel.Scale(d.Data, d.Data, float32(-1/length))
	}
	return d
}
