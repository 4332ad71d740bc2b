package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield/internal/outfile"
	"github.com/vitshield/vitshield/neuroshield"
)

type shieldFitted struct {
	written
	Rule      neuroshield.Rule      `json:"rule"`
	Layers    []int                 `json:"layers,omitempty"`
	Percent   float64               `json:"percent"`
	Alpha     float32               `json:"alpha"`
	Density   float64               `json:"density"`
	Bare      *neuroshield.Accuracy `json:"bare,omitempty"`
	Shielded  *neuroshield.Accuracy `json:"shielded,omitempty"`
	NoneHelps bool                  `json:"none_helps"`
}

func (f shieldFitted) row() string {
	if f.NoneHelps {
		return fmt.Sprintf("NO SHIELD HELPS within --max-loss on the %d pairs held out, so %s changes nothing.\n"+
			"More images, true labels or a higher --max-loss may find one.", f.Bare.Pairs, plain(f.Out))
	}
	line := fmt.Sprintf("%s; it scales %.1f%% of the neurons at its sites", f.written.row(), 100*f.Density)
	if f.Layers != nil {
		rule, _ := f.Rule.MarshalText()
		layers := strings.Trim(listOf(f.Layers), "[]")
		line += fmt.Sprintf("\nits settings are --rule %s --layers %s --percent %g --alpha %g",
			rule, layers, f.Percent, f.Alpha)
	}
	if f.Bare == nil {
		return line
	}
	return line + fmt.Sprintf(`
%-18s   CLEAN  ATTACKED
without the shield  %5.1f%%    %5.1f%%
with the shield     %5.1f%%    %5.1f%%
These attacks didn't know the shield: attack --shield makes ones that do.`,
		fmt.Sprint(f.Bare.Pairs, " HELD OUT"), f.Bare.Clean, f.Bare.Attacked, f.Shielded.Clean, f.Shielded.Attacked)
}

func (a *app) shieldFitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fit --out FILE PATH...",
		Short: "Fit the strongest shield that keeps the model's accuracy",
		Long: `Fit the strongest shield that costs at most --max-loss points of clean accuracy, on images that are held out.

With --rule, --percent, --alpha or --objective it fits that one setting instead, whatever it costs, and holds out 25
pairs. The paper's settings are --rule union.

` + pairsHelp,
		Example: `  vitshield shield fit --out vit.shield clean-photos/
  vitshield shield fit --method apgd --eps 2/255 --steps 20 --layers 0-5 --out vit.shield clean-photos/
  vitshield shield fit --rule union --adversarial attacked-photos/ --out vit.shield clean-photos/`,
		Args: needPaths,
	}
	source, options, flags := a.pairFlags(cmd, 100), neuroshield.DefaultOptions(), cmd.Flags()
	shieldFlags(cmd, &options)
	flags.Float64Var(&options.MaxLoss, "max-loss", options.MaxLoss, "`points` of clean accuracy that the shield may cost")
	out, force := outFlag(cmd, "the shield `file` to write"), forceFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if !flags.Changed("rule") && slices.ContainsFunc([]string{"percent", "alpha", "objective"}, flags.Changed) {
			options.Rule = neuroshield.Union
		}
		if options.Rule != neuroshield.Auto && flags.Changed("max-loss") {
			return errors.New("--max-loss limits a shield that is chosen, and these flags name one setting")
		}
		if options.Rule != neuroshield.Auto && !flags.Changed("hold-out") {
			source.HoldOut = 25
		}
		return source.fit(cmd.Context(), paths, options, *out, *force)
	}
	return cmd
}

func (p *pairSource) fit(ctx context.Context, paths []string, o neuroshield.Options, out string, force bool) error {
	var old *neuroshield.Shield
	if err := outfile.Check(out, force, func(path string) (err error) {
		old, err = neuroshield.Open(path)
		return err
	}); err != nil {
		return err
	}
	if err := p.open(ctx, paths, out, o.Validate); err != nil {
		return err
	}
	c, err := neuroshield.Choose(ctx, p.model, p.fitting.All, p.heldOut.All, o)
	if err != nil {
		return err
	}
	if c.NoneHelps && old != nil && old.Density() > 0 {
		return fmt.Errorf("no shield helps within --max-loss, so %s stays as it is; --force replaces it", out)
	}
	o = c.Options
	report := shieldFitted{written{out, p.fitting.Len}, o.Rule, o.Layers, o.Percent, o.Alpha,
		c.Shield.Density(), c.Bare, c.Shielded, c.NoneHelps}
	return p.app.printUnless(p.finish(c.Shield.Save(out)), report)
}
