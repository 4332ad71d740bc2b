package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/attack/adaptive"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// An adaptiveChoice is an attackChoice that also has the method "adaptive", which attacks a whole guard.
type adaptiveChoice struct {
	*attackChoice
	variant        string
	draws, tries   int
	attention, cls float32

	guard    *detect.Guard // nil for other methods
	evasions []adaptive.Evasion
}

// The flags of every adaptive attack, and of each variant.
var (
	adaptiveFlagNames = strings.Fields("variant tries preset calibration fpr mae saliency")
	variantFlagNames  = map[string][]string{
		"pgd": strings.Fields("eps norm steps step stop-early draws"),
		"cw":  strings.Fields("steps step confidence beta-attention beta-cls"),
	}
)

// adaptiveFlags adds guardFlags, attackFlags and the adaptive attack's own.
func (a *app) adaptiveFlags(cmd *cobra.Command) *adaptiveChoice {
	a.guardFlags(cmd)
	c, flags, paper := &adaptiveChoice{attackChoice: a.attackFlags(cmd, "adaptive")}, cmd.Flags(), adaptive.NewCW(nil)
	flags.StringVar(&c.variant, "variant", "pgd", "the adaptive attack: `pgd`, or cw for ViTGuard's weaker one")
	flags.IntVar(&c.draws, "draws", adaptive.NewPGD(nil, 0).Draws, "the guard's random draws that an adaptive step averages over")
	flags.IntVar(&c.tries, "tries", 100, "the most times that an adaptive image is sent to the guard")
	flags.Float32Var(&c.attention, "beta-attention", paper.Attention, "the weight of attention distances, for --variant cw")
	flags.Float32Var(&c.cls, "beta-cls", paper.CLS, "the weight of class-token distances, for --variant cw")
	complete(cmd, "variant", "pgd", "cw")
	return c
}

func (c *adaptiveChoice) parse() error {
	if strings.EqualFold(c.method, "adaptive") {
		if c.variant = strings.ToLower(c.variant); variantFlagNames[c.variant] == nil {
			return fmt.Errorf("--variant: unknown variant %q: use pgd or cw", c.variant)
		}
		c.takes = slices.Concat(variantFlagNames[c.variant], adaptiveFlagNames)
	}
	if err := c.attackChoice.parse(slices.Concat(adaptiveFlagNames, variantFlagNames["pgd"], variantFlagNames["cw"])...); err != nil {
		return err
	}
	if c.draws < 1 || c.tries < 1 || !(c.attention >= 0 && c.cls >= 0 && c.confidence >= 0) {
		return errors.New("--draws and --tries must be 1 or more, and the betas and --confidence not negative")
	}
	return nil
}

// open returns the model and the attack on it.
func (c *adaptiveChoice) open(ctx context.Context) (m nn.Model, a attack.Attack, err error) {
	if c.method != "adaptive" {
		if m, err = vitshield.OpenModel(ctx, c.app.options); err == nil {
			a, err = c.build(ctx, m)
		}
		return m, a, err
	}
	if c.guard, err = vitshield.Load(ctx, c.app.options); err != nil {
		return nil, nil, err
	}
	return c.guard.Config().Model, c.adapt(), nil
}

func (c *adaptiveChoice) adapt() attack.Attack {
	s := c.settings
	if c.variant == "cw" {
		a := adaptive.NewCW(c.guard)
		a.Attention, a.CLS = c.attention, c.cls
		a.Base.Steps, a.Base.Rate = cmp.Or(s.Steps, a.Base.Steps), cmp.Or(s.Step, a.Base.Rate)
		a.Base.Confidence = *cmp.Or(s.Confidence, &a.Base.Confidence)
		return a
	}
	norm := *cmp.Or(s.Norm, new(attack.LInf))
	a := adaptive.NewPGD(c.guard, cmp.Or(s.Eps, map[attack.Norm]float32{attack.LInf: 8.0 / 255, attack.L2: 1}[norm]))
	a.Norm, a.Draws, a.Steps, a.Step = norm, c.draws, cmp.Or(s.Steps, a.Steps), cmp.Or(s.Step, a.Step)
	a.StopEarly = *cmp.Or(s.StopEarly, &a.StopEarly)
	return a
}

// evade sends a result to the guard, or returns nil if there is none.
func (c *adaptiveChoice) evade(ctx context.Context, name string, r attack.Result) (*adaptive.Evasion, error) {
	if c.guard == nil {
		return nil, nil
	}
	e, err := adaptive.Evade(ctx, c.guard, r.Image, r.Label, adaptive.EvadeOptions{Tries: c.tries, Seed: c.app.seedFor(name)})
	return &e, err
}

// count records the evasion of an image that the model got right.
func (c *adaptiveChoice) count(r *attacked) {
	if r.Evasion != nil {
		c.evasions = append(c.evasions, *r.Evasion)
	}
}

func (c *adaptiveChoice) summarise() {
	if len(c.evasions) == 0 {
		return
	}
	var parts []string
	for _, tries := range slices.Compact([]int{1, min(10, c.tries), min(100, c.tries), c.tries}) {
		through := 0
		for _, e := range c.evasions {
			if e.Within(tries) {
				through++
			}
		}
		parts = append(parts, fmt.Sprintf("%d by try %d", through, tries))
	}
	c.app.note("wrong and unflagged, of those %d: %s", len(c.evasions), strings.Join(parts, ", "))
}

// describeEvasion ends a row of the table.
func describeEvasion(r attacked) string {
	switch {
	case r.Evasion == nil || !r.Success:
		return ""
	case r.Evasion.First == 0:
		return fmt.Sprintf("  (flagged %d of %[1]d times)", r.Evasion.Tries)
	}
	return fmt.Sprintf("  (unflagged on try %d)", r.Evasion.First)
}
