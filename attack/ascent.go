package attack

import (
	"cmp"
	"context"
	"fmt"
)

// A Budget is the keys of a method that works in either norm.
type Budget struct {
	Eps  float32 `key:"eps" help:"the budget in pixel units, as 8/255 or 0.03 (default 8/255; 16/255 for sgm, ensemble and colour; 1 in l2)"`
	Norm Norm    `key:"norm" help:"the budget's norm, linf or l2"`
}

// Goal returns the budget, which is zero unless it was set.
func (b Budget) Goal() Goal { return Goal{Eps: b.Eps, Norm: b.Norm} }

// Or returns the budget if it was set. Otherwise it returns linf, or 1 in L2.
func (b Budget) Or(linf float32) float32 {
	if b.Norm == L2 {
		return cmp.Or(b.Eps, 1)
	}
	return cmp.Or(b.Eps, linf)
}

// oneStep is the keys of FGSM.
type oneStep struct {
	Budget
	Target string `key:"target" help:"aim for this class, by name or index, and not just any wrong one"`
}

func (o oneStep) Build(ctx context.Context, e Env) (Attack, error) {
	return ascent{oneStep: o, published: NewFGSM, linf: 8.0 / 255}.Build(ctx, e)
}

// ascent is the keys of the methods that are a [PGD]. What is left at zero keeps its published share of the budget.
type ascent struct {
	oneStep
	Steps       int     `key:"steps" help:"iterations, or queries (default 10 for pgd, else the method's own)" min:"1"`
	Step        float32 `key:"step" help:"the length of a step, or the optimiser's rate"`
	RandomStart bool    `key:"random-start" help:"start from a random point within the budget"`

	published func(eps float32) PGD
	linf      float32
}

func ascentOf(published func(eps float32) PGD, linf float32) func() *Choice {
	return func() *Choice { return Built(&ascent{published: published, linf: linf}) }
}

func (a ascent) Build(_ context.Context, e Env) (Attack, error) {
	p := a.published(a.Or(a.linf))
	p.Norm = a.Norm
	p.RandomStart = a.RandomStart
	p.Steps = cmp.Or(a.Steps, p.Steps)
	p.Step = cmp.Or(a.Step, max(p.Step, p.Eps/float32(p.Steps))) // few steps must still reach the budget
	if a.Target != "" {
		target, err := e.Model.Info().Class(a.Target)
		if err != nil {
			return nil, fmt.Errorf("target: %w", err)
		}
		p.Targeted, p.Target = true, target
	}
	return p, p.check(e.Model.Info())
}
