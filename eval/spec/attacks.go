package spec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/attack/adaptive"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
)

// AttackKinds lists the kinds of attack.
func AttackKinds() []string { return adaptive.Table().Names() }

// trial is the keys that an attack has in an evaluation, beyond its own.
type trial struct {
	naming
	Images    int    `key:"images" min:"0"`
	Successes int    `key:"successes" min:"0"`
	Tries     *int   `key:"tries" min:"0"`
	Against   string `key:"against"`
}

func (b *Builder) attacks(ctx context.Context, l List) ([]eval.Attack, error) {
	return each(l, asItIs, func(s Spec) (eval.Attack, error) { return b.attack(ctx, s) })
}

func (b *Builder) attack(ctx context.Context, s Spec) (a eval.Attack, err error) {
	if s.Get("at") != "" {
		return a, errors.New("all attacks change the same pixels: choose them with --at")
	}
	t := trial{Images: *b.plan.Images, Successes: b.plan.Successes}
	choice, err := adaptive.Table().Choose(s, &t)
	if err != nil {
		return a, err
	}
	s = s.Without("images", "successes", "tries")
	if name, ok := b.names[t.Against]; ok {
		t.Against, s = name, s.With("against", name)
	}
	a = eval.Attack{
		Name: b.name(s), Title: title(choice, s), Sweep: title(choice, s.Without("as", "eps")),
		Saved:   choice.Name == "jpeg-pgd" || s.Get("jpeg")+s.Get("noise")+s.Get("scale") != "",
		Unseen:  slices.Contains(unseen, choice.Name),
		Against: t.Against, Images: t.Images, Successes: t.Successes, Tries: cmp.Or(b.plan.Tries, 10),
	}
	env := attack.Env{Model: b.Model, Open: b.open, Decoder: b.Walk.Decoder}
	if choice.NeedsGuard() {
		a.Tries = cmp.Or(b.plan.Tries, 100)
		a.Adapt = func(g *detect.Guard) (attack.Attack, error) {
			env.Guard = g
			return choice.Build(ctx, env)
		}
	} else {
		a.Method, err = choice.Build(ctx, env)
	}
	a.Tries = *cmp.Or(t.Tries, &a.Tries)
	return a, err
}

// withBudgets gives the budgets to each attack that can take one and has none.
func withBudgets(attacks, budgets List) (List, error) {
	sweep := "eps=" + strings.ReplaceAll(strings.Join(budgets, ","), ",", ",eps=")
	changed := slices.Clone(attacks)
	for i, text := range attacks {
		specs, err := Parse(text)
		if err != nil {
			return nil, fmt.Errorf("attack %w", err)
		}
		switch {
		case !adaptive.Table().Takes(specs[0], "eps") || specs[0].Get("eps") != "":
		case len(specs[0].Settings) == 0:
			changed[i] += ":" + sweep
		default:
			changed[i] += "," + sweep
		}
	}
	if slices.Equal(changed, attacks) {
		return nil, errors.New("--eps needs an --attack that has a budget and sets none, such as --attack pgd")
	}
	return changed, nil
}
