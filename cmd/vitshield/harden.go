package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/harden"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/nn"
)

type hardened struct{ harden.Report }

func (h hardened) row() string {
	var text strings.Builder
	fmt.Fprintf(&text, "wrote %s: its witness learned from %d images, and %d others set the thresholds\n", plain(h.Out), h.Images, h.Held)
	if h.Attacked == 0 {
		return text.String() + "none of those was fit to attack, so the protection is unmeasured"
	}
	fmt.Fprintf(&text, "against an attacker who has the bundle and a budget of %.3g/255:", 255*h.Eps)
	for _, s := range h.Protected {
		fmt.Fprintf(&text, "\n  at %.3g%% false alarms, %d of %d images are protected (%.0f%%)",
			100*s.FPR, s.Images, h.Attacked, 100*float64(s.Images)/float64(h.Attacked))
	}
	return text.String()
}

func (a *app) hardenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "harden --model M --out DIR PATH...",
		Short: "Train a robust witness, and write a guard that holds against an attacker who knows it",
		Long: `Train a robust witness from clean images, and write a guard that holds against an attacker who knows it.

The model and its answers don't change. Images without a label get the model's. It needs 20 images of each class, and is good
from about 200. It ends by attacking the result on images that it held out. A run that was cut short goes on from DIR.work.
With --bundle it keeps the witness of an earlier run, and only sets new thresholds.`,
		Example: `  vitshield harden --model my-model/ --out hardened/ clean-photos/
  vitshield harden --bundle hardened/ --block knife --out no-knives/ clean-photos/
  vitshield check --bundle hardened/ photo.jpg`,
		Args: needPaths,
	}
	a.modelFlags(cmd)
	a.thresholdFlags(cmd)
	run := harden.Run{Options: harden.DefaultOptions()}
	out, flags, surrogates := outFlag(cmd, "the new or empty `folder` to write"), cmd.Flags(), surrogatesFlag(cmd)
	start := flags.String("start", harden.DefaultStart, "the pretrained `ViT` that the witness is trained from")
	fitOf := flags.String("fit-of", "", "keep the fit of this calibration `file`, which saves some minutes")
	flags.DurationVar(&run.Time, "time", run.Time, "about how long the whole run may take")
	flags.IntVar(&run.Training.Epochs, "epochs", 0, "passes over the images, in place of --time")
	flags.IntVar(&run.Training.Side, "side", run.Training.Side, "the `pixels` a side that the witness sees")
	flags.Var(rateValue{&run.Data.Holdout}, "holdout", "share to hold out, if the data has no test part (default 20%)")
	flags.BoolVar(&run.Data.NoCopies, "no-copies", false, "vouch that images which look alike are different pictures")
	flags.Func("eps", "the attacker's L∞ `budget` in pixel units (default 2/255)", func(text string) (err error) {
		run.Eps, err = attack.ParseBudget(text, attack.LInf)
		return err
	})
	cmd.MarkFlagsMutuallyExclusive("time", "epochs", "bundle")
	cmd.MarkFlagsMutuallyExclusive("fit-of", "fit-surrogate", "bundle")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		run.Out, run.FPR, run.Policy = *out, a.options.FPR, a.options.Policy
		run.Data.Options = a.walkOptions(cmd.Context(), run.Data.Options)
		run.Training.Seed, run.Training.Pass = a.seedOrZero(), a.stages()
		run.Training.Progress = a.stepReporter(run.Training.Pass)
		a.resume(work.Beside(*out))
		if err := a.openForHarden(cmd.Context(), &run, *start, *fitOf, *surrogates); err != nil {
			return err
		}
		report, err := run.Harden(cmd.Context(), paths)
		if err != nil {
			return err
		}
		return a.print(hardened{report})
	}
	return cmd
}

func (a *app) openForHarden(ctx context.Context, run *harden.Run, start, fitOf string, surrogates []string) (err error) {
	if a.options.Bundle != "" {
		run.Earlier, err = vitshield.LoadBundle(ctx, a.options)
		return err
	}
	if a.options.Model == "" {
		return errors.New("name your model with --model: the default one has too many classes to harden")
	}
	if run.Models, err = vitshield.OpenModels(ctx, a.options, detect.Preset{}); err != nil {
		return err
	}
	if run.Start, err = vitshield.OpenModel(ctx, vitshield.Options{Model: start, Precision: nn.F32, Hub: a.options.Hub}); err != nil {
		return fmt.Errorf("--start: %w", err)
	}
	if fitOf != "" {
		run.FitOf, err = detect.OpenCalibration(fitOf)
	} else {
		run.Surrogates, err = vitshield.OpenSurrogates(ctx, a.options, surrogates)
	}
	return err
}
