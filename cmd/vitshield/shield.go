package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield/neuroshield"
)

func (a *app) shieldCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shield",
		Short: "NeuroShield: trace an attack through the layers, and turn down its neurons",
		Long: `NeuroShield: trace an attack through the layers, and turn down its neurons.

A shield blunts small attacks on the bare model, at some cost in clean accuracy. It doesn't stop an attacker who has it.`,
		Example: `  vitshield shield fit --out vit.shield clean-photos/
  vitshield classify --shield vit.shield photo.jpg`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.shieldFitCommand(), a.shieldAnalyzeCommand(), a.shieldSweepCommand(), a.shieldCompareCommand(), a.shieldCertifyCommand())
	return cmd
}

// shieldFlags adds a flag for each of the options.
func shieldFlags(cmd *cobra.Command, o *neuroshield.Options) {
	flags := cmd.Flags()
	flags.Func("layers", "blocks to shield, from 0, as a `list` such as 0-3,5 (default all)", func(list string) (err error) {
		o.Layers, err = neuroshield.ParseLayers(list)
		return err
	})
	flags.Func("sites", "activations to shield, as a `list` (default "+o.Sites.String()+")", func(list string) (err error) {
		o.Sites, err = neuroshield.ParseSites(strings.Split(list, ","))
		return err
	})
	flags.Float64Var(&o.Percent, "percent", o.Percent, "p: the `percentage` of a token's neurons that an image picks")
	flags.Float32Var(&o.Alpha, "alpha", o.Alpha, "α: the `factor` for the shield's neurons")
	flags.TextVar(&o.Rule, "rule", o.Rule, "`auto`, union (the paper's), per-pair, channel or attribution")
	complete(cmd, "rule", "auto", "union", "per-pair", "channel", "attribution")
	objectiveFlag(cmd, &o.Objective)
}

func objectiveFlag(cmd *cobra.Command, o *neuroshield.Objective) {
	cmd.Flags().TextVar(o, "objective", *o, "what importance is the gradient of: the answer's `logit`, or the loss")
	complete(cmd, "objective", "logit", "loss")
}

// written is the result of a command that fills a folder.
type written struct {
	Out   string `json:"out"`
	Pairs int    `json:"pairs"`
}

func (w written) row() string { return fmt.Sprintf("wrote %s from %d pairs", plain(w.Out), w.Pairs) }

// seedOrZero seeds the draws that need no secrecy, so that they are the same in every run.
func (a *app) seedOrZero() uint64 {
	if a.seed == nil {
		return 0
	}
	return *a.seed
}
