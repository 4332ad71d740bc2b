package adaptive

import (
	"context"
	"image"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// Ask is an attacker who can only send images to a guarded service: [attack.RayS] on the guard's verdict. It learns of
// each image whether it passed with a wrong label, and nothing more.
type Ask struct {
	Guard *detect.Guard `key:"-"`
	Base  attack.RayS
}

// NewAsk returns up to 2,000 queries.
func NewAsk(g *detect.Guard, eps float32) Ask { return Ask{g, attack.NewRayS(eps)} }

// Goal returns the budget.
func (a Ask) Goal() attack.Goal { return a.Base.Goal() }

// Identity names the attack and all its settings, but not the guard, which a store must name beside it.
func (a Ask) Identity() string { return setting.Identity("adaptive-rays", a) }

// Perturb implements [attack.Attack]. m must be the guard's model.
func (a Ask) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if err := checkModel(a.Guard, m); err != nil {
		return err
	}
	a.Base.Oracle = func(t *nn.Tape, img image.Image, label int) (bool, error) {
		seed := nn.SeedFor(t.Rand().Uint64(), "query")
		v, err := a.Guard.CheckSeeded(t.Context(), img, &seed)
		return err == nil && getsThrough(a.Guard, v, label), err
	}
	return a.Base.Perturb(t, dst, m, x, y)
}

type askRecipe struct{ attack.RayS }

func (r askRecipe) Build(_ context.Context, e attack.Env) (attack.Attack, error) {
	g, err := guardOf(e)
	return Ask{g, r.RayS}, err
}
