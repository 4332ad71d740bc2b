package adaptive

import (
	"encoding/binary"
	"fmt"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// PGD looks for an image that the guard labels wrongly and lets pass. Each step both pushes the model towards a wrong
// class and lowers [detect.Guard.Margin], averaged over draws of the guard's randomness. It tries several classes in
// turn, and then the best of them again from random starts. Under a policy it aims at allowed classes, in
// every part of the image that the guard looks at. Start from [NewPGD].
type PGD struct {
	Guard *detect.Guard `key:"-"`
	// Eps is the budget and Step the length of a run's first step, both in the Norm.
	Eps, Step float32
	Norm      attack.Norm
	Search
	// Seed, if set, is the guard's own seed, as given to CheckSeeded. The attack then aims at that one draw.
	Seed *nn.Seed
}

// Search says how hard a [PGD] tries.
type Search struct {
	// Steps is the length of each run.
	Steps int `key:"steps" min:"1"`
	// Targets is the number of wrong classes that get a run: those that the guard's second opinion finds likeliest.
	Targets  int `key:"targets" help:"the wrong classes that an adaptive attack tries, one after another" min:"1"`
	Restarts int `key:"restarts" help:"further adaptive runs on the best class, from random starts" min:"0"`
	// Draws is the number of the guard's draws in a step. Time and memory grow with it.
	Draws int `key:"draws" help:"the guard's random draws that an adaptive step averages over" min:"1" max:"64"`
	// StopEarly ends the attack once the image is wrong, and has passed in eight draws running.
	StopEarly bool `key:"stop-early"`
}

// NewPGD returns up to three targets and one restart, each of 40 L∞ steps with two draws.
func NewPGD(g *detect.Guard, eps float32) PGD {
	return PGD{Guard: g, Eps: eps, Step: eps / 2, Search: Search{Steps: 40, Targets: 3, Restarts: 1, Draws: 2, StopEarly: true}}
}

const (
	maxDraws = 64
	momentum = 0.5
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
	allowed := len(m.Info().Classes) - max(1, len(p.Guard.Screen().Labels()))
	p.Targets = max(1, min(p.Targets, allowed))
	return attack.Guided{
		Eps: p.Eps, Step: p.Step, Steps: p.Steps, Norm: p.Norm, Momentum: momentum, Runs: p.Targets, Restarts: p.Restarts,
		Guide: func(t *nn.Tape, label int) func(attack.Iterate) (attack.Advice, error) {
			return (&guide{PGD: p, t: t, label: label}).advise
		},
	}.Perturb(t, dst, m, x, y)
}
