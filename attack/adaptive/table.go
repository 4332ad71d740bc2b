package adaptive

import (
	"cmp"
	"context"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
)

// Table lists every attack: those of [attack.Table], and those that know the guard.
func Table() attack.Methods {
	return attack.Table().With(
		attack.Row("adaptive", "An attacker who knows the guard", func() *attack.Choice {
			return guarded(&pgdRecipe{Search: NewPGD(nil, 0).Search})
		}),
		attack.Row("adaptive-cw", "The ViTGuard paper's attacker who knows the guard", func() *attack.Choice {
			c := NewCW(nil)
			return guarded(&cwRecipe{c.Base.Steps, c.Base.Rate, c.Base.Confidence, c.Attention, c.CLS})
		}),
		attack.Row("adaptive-rays", "An attacker who can only ask the guard (RayS)", func() *attack.Choice {
			return guarded(new(newAskRecipe()))
		}),
	)
}

func guarded(r attack.Recipe) *attack.Choice {
	c := attack.Built(r)
	c.Source, c.Guarded = nil, true
	return c
}

func guardOf(e attack.Env) (*detect.Guard, error) {
	g, _ := e.Guard.(*detect.Guard)
	return g, checkModel(g, e.Model)
}

type pgdRecipe struct {
	attack.Budget
	Search
	Step    float32 `key:"step"`
	Variant string  `key:"variant" help:"pgd, or cw for the method adaptive-cw" oneof:"pgd cw"`
}

func (r pgdRecipe) Build(_ context.Context, e attack.Env) (attack.Attack, error) {
	g, err := guardOf(e)
	p := NewPGD(g, r.Or(8.0/255))
	p.Norm = r.Norm
	p.Step = cmp.Or(r.Step, p.Step)
	p.Search = r.Search
	return p, err
}

type cwRecipe struct {
	Steps      int     `key:"steps" min:"1"`
	Rate       float32 `key:"step"`
	Confidence float32 `key:"confidence" min:"0"`
	Attention  float32 `key:"beta-attention" help:"the weight of attention distances" min:"0"`
	CLS        float32 `key:"beta-cls" help:"the weight of class-token distances" min:"0"`
}

func (r cwRecipe) Build(_ context.Context, e attack.Env) (attack.Attack, error) {
	g, err := guardOf(e)
	c := NewCW(g)
	c.Base.Steps = r.Steps
	c.Base.Rate = r.Rate
	c.Base.Confidence = r.Confidence
	c.Attention, c.CLS = r.Attention, r.CLS
	return c, err
}
