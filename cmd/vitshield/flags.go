package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// modelFlags adds the flags that choose a classifier.
func (a *app) modelFlags(cmd *cobra.Command) {
	o, flags := &a.options, cmd.Flags()
	flags.StringVar(&o.Model, "model", "", "hub name or local folder (default "+vitshield.DefaultModel+")")
	flags.TextVar(&o.Precision, "precision", nn.Auto, "`auto`, f32, bf16 or int8; auto is bf16 where the CPU computes it, else f32")
	flags.StringVar(&o.Bundle, "bundle", "", "a `folder` from pack, in place of the models and the calibration")
	flags.StringVar(&o.Shield, "shield", "", "a `file` from shield fit, to put on the model")
	complete(cmd, "precision", "auto", "f32", "bf16", "int8")
}

// presetFlags adds modelFlags and the flags that choose detectors and a policy.
func (a *app) presetFlags(cmd *cobra.Command) {
	a.modelFlags(cmd)
	o, flags := &a.options, cmd.Flags()
	flags.StringVar(&o.Preset, "preset", "", strings.Join(detect.PresetNames(), ", ")+" (default the calibration's own, else default)")
	flags.StringVar(&o.Witness, "witness", "", "the second `model` that default and strict ask, or none (default "+vitshield.DefaultWitness+")")
	flags.StringVar(&o.MAE, "mae", "", "hub name or local folder, for presets that reconstruct (default "+vitshield.DefaultMAE+")")
	flags.StringVar(&o.Saliency, "saliency", "", "the DINO model that salient masks follow (default "+vitshield.DefaultSaliency+")")
	flags.IntVar(&o.PatchSize, "patch-size", 0, "for the preset patch, the side of the largest patch in input `pixels` (default 32)")
	complete(cmd, "preset", detect.PresetNames()...)
	a.thresholdFlags(cmd)
}

// thresholdFlags adds the rate of false alarms and the policy.
func (a *app) thresholdFlags(cmd *cobra.Command) {
	o, flags := &a.options, cmd.Flags()
	flags.Var(rateValue{&o.FPR}, "fpr", "share of clean images that may be flagged, as 0.01 or 1% (default 0.01)")
	flags.StringArrayVar(&o.Policy.Block, "block", nil, "a `class`, by name or index, that must not get in; repeat it for more")
	flags.Var(rateValue{&o.Policy.At}, "block-at", "the probability, summed over the blocked classes, from which to block (default 0.5)")
}

// guardFlags adds presetFlags and --calibration.
func (a *app) guardFlags(cmd *cobra.Command) {
	a.presetFlags(cmd)
	cmd.Flags().StringVar(&a.options.Calibration, "calibration", "", "a `file` from calibrate (default built in, for the default model)")
}

// keyFlags adds a flag for each key of a table. The function that it returns makes a spec of those that were given.
func keyFlags(cmd *cobra.Command, keys []setting.Key) func(kind string) setting.Spec {
	flags := cmd.Flags()
	for _, key := range keys {
		if flags.Lookup(key.Name) != nil { // the command shares it with others
			continue
		}
		if key.Switch {
			flags.Bool(key.Name, key.Default == "true", key.Help)
			continue
		}
		flags.String(key.Name, key.Default, key.Help)
		if len(key.Choices) > 0 {
			complete(cmd, key.Name, key.Choices...)
		}
	}
	return func(kind string) setting.Spec {
		spec := setting.Spec{Kind: kind}
		for _, key := range keys {
			if flag := flags.Lookup(key.Name); flag.Changed {
				spec = spec.With(key.Name, flag.Value.String())
			}
		}
		return spec
	}
}

// complete offers a flag's values to the shell.
func complete(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// outFlag adds a required --out, which may not name a file that the command reads.
func outFlag(cmd *cobra.Command, usage string) *string {
	out := cmd.Flags().String("out", "", usage)
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	cmd.PreRunE = func(cmd *cobra.Command, paths []string) error { return checkNoInput(*out, cmd.Flags(), paths) }
	return out
}

// needPaths is the Args of a command that takes PATH...
func needPaths(cmd *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return fmt.Errorf("name an image or a folder: %s", cmd.UseLine())
	}
	return nil
}

// rateValue is a share between 0 and 1, written as 0.01 or 1%.
type rateValue struct{ rate *float64 }

func (rateValue) Type() string   { return "rate" }
func (rateValue) String() string { return "" }

func (v rateValue) Set(text string) error {
	number, percent := strings.CutSuffix(text, "%")
	rate, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		rate /= 100
	}
	if err != nil || !(rate > 0 && rate < 1) {
		return errors.New("give a share between 0 and 1, such as 0.01 or 1%")
	}
	*v.rate = rate
	return nil
}

// seedValue is a number that may be absent, since 0 is a seed like any other.
type seedValue struct{ seed **uint64 }

func (seedValue) Type() string   { return "number" }
func (seedValue) String() string { return "" }

func (v seedValue) Set(text string) error {
	seed, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return errors.New("give a whole number, 0 or more")
	}
	*v.seed = &seed
	return nil
}

func firstChanged(flags *pflag.FlagSet) (name string) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Changed && name == "" {
			name = f.Name
		}
	})
	return name
}
