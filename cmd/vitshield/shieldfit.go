package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield/neuroshield"
)

type shieldFitted struct {
	written
	Density  float64               `json:"density"`
	Bare     *neuroshield.Accuracy `json:"bare,omitempty"`
	Shielded *neuroshield.Accuracy `json:"shielded,omitempty"`
}

func (f shieldFitted) row() string {
	line := fmt.Sprintf("%s; it scales %.1f%% of the neurons at its sites", f.written.row(), 100*f.Density)
	if f.Bare == nil {
		return line
	}
	const row = "\n%-18s  %5.1f%%    %5.1f%%"
	return line + fmt.Sprintf("\n%-18s   CLEAN  ATTACKED"+row+row+"\nThese attacks didn't know the shield: attack --shield makes ones that do.",
		fmt.Sprint(f.Bare.Pairs, " HELD OUT"), "without the shield", f.Bare.Clean, f.Bare.Attacked, "with the shield", f.Shielded.Clean, f.Shielded.Attacked)
}

func (a *app) shieldFitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fit --out FILE PATH...",
		Short: "Fit a shield, and measure it on images that were held out",
		Long:  "Fit a shield, and measure it on images that were held out.\n\n" + pairsHelp,
		Example: `  vitshield shield fit --out vit.shield clean-photos/
  vitshield shield fit --method apgd --eps 2/255 --steps 20 --layers 0-5 --out vit.shield clean-photos/
  vitshield shield fit --adversarial attacked-photos/ --out vit.shield clean-photos/`,
		Args: needPaths,
	}
	source, options := a.pairFlags(cmd, 25), neuroshield.DefaultOptions()
	shieldFlags(cmd, &options)
	out := outFlag(cmd, "the shield `file` to write")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		ctx := cmd.Context()
		if err := checkOutFile(*out, isShield); err != nil {
			return err
		}
		if err := source.open(ctx, paths, options.Validate); err != nil {
			return err
		}
		shield, err := neuroshield.Fit(ctx, source.model, source.fitting.All, options)
		if err != nil {
			return err
		}
		if err := shield.Save(*out); err != nil {
			return err
		}
		report := shieldFitted{written: written{*out, source.fitting.Len}, Density: shield.Density()}
		if source.heldOut.Len > 0 {
			bare, shielded, err := neuroshield.Evaluate(ctx, source.model, source.heldOut.All, shield)
			if err != nil {
				return fmt.Errorf("wrote %s, but couldn't measure it: %w", *out, err)
			}
			report.Bare, report.Shielded = &bare, &shielded[0]
			if lost := bare.Clean - shielded[0].Clean; lost > 10 && options.Rule != neuroshield.Attribution {
				defer a.note("the shield costs %.0f points on clean images: try --rule attribution --layers 0-3 --percent 3, or shield sweep", lost)
			}
		}
		return a.print(report)
	}
	return cmd
}

func isShield(path string) error {
	_, err := neuroshield.Open(path)
	return err
}
