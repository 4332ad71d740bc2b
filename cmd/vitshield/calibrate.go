package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/outfile"
	"github.com/vitshield/vitshield/internal/preflight"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/nn"
)

type calibrated struct {
	Out       string  `json:"out"`
	Preset    string  `json:"preset"`
	Images    int     `json:"images"`
	FitImages int     `json:"fit_images"`
	LowestFPR float64 `json:"lowest_fpr"`
}

func (c calibrated) row() string {
	fit := ""
	if c.FitImages > 0 {
		fit = fmt.Sprintf(", and a fit on %d others", c.FitImages)
	}
	return fmt.Sprintf("wrote %s, the guard %q, from %d images%s; it serves any --fpr from %.3g%% up",
		plain(c.Out), c.Preset, c.Images, fit, 100*c.LowestFPR)
}

func (a *app) calibrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "calibrate --out FILE PATH...",
		Short: "Fit a guard to your model, and set its thresholds, from clean images",
		Long: `Fit a guard to your model, and set its thresholds, from clean images like those that it will meet.

The presets default and strict attack some of the images, save and touch both kinds alike, and learn to tell them apart. They
also teach the witness your classes, from your model's answers. For a rate of 1% that needs
400 images, of which 300 set the threshold alone; 600 is better. It takes some minutes for ViT-S on two cores.
With --quick, --fit-of, vitguard or patch nothing is fitted: 1% then needs 99 images, and about 300 to hold reliably.
The file keeps settings, weights and scores, and no pixels. A run that was cut short goes on from FILE.work.`,
		Example: `  vitshield calibrate --model my-model/ --out calibration.json clean-photos/
  vitshield calibrate --quick --out calibration.json new-camera/
  vitshield calibrate --model my-model/ --preset strict --fit-of calibration.json --out strict.json clean-photos/
  vitshield calibrate --preset patch --patch-size 48 --out patch.json clean-photos/
  vitshield calibrate --preset vitguard --layer 3 --full-recovery --out calibration.json clean-photos/`,
		Args: needPaths,
	}
	a.presetFlags(cmd)
	out, flags := outFlag(cmd, "the calibration `file` to write"), cmd.Flags()
	surrogates, force := surrogatesFlag(cmd), forceFlag(cmd)
	quick := flags.Bool("quick", false, "fit nothing: keep the default model's built-in fit, or for another use plain scores that catch less")
	fitOf := flags.String("fit-of", "", "keep the fit of this calibration `file`, and set new thresholds")
	spec := keyFlags(cmd, detect.Presets().Keys())
	cmd.MarkFlagsMutuallyExclusive("quick", "fit-of", "fit-surrogate")
	cmd.RunE = func(cmd *cobra.Command, paths []string) (err error) {
		c := vitshield.Calibrator{Options: a.options, Quick: *quick, FitOf: *fitOf, Surrogates: *surrogates, Seed: a.seed}
		if c.Method, err = detect.Presets().Read(spec(cmp.Or(a.options.Preset, "default"))); err != nil {
			return fmt.Errorf("--preset: %w", err)
		}
		err = a.calibrate(cmd.Context(), c, paths, *out, *force)
		if errors.Is(err, vitshield.ErrWeaker) {
			err = fmt.Errorf("--out won't replace %s without --force: %w", *out, err)
		}
		if errors.Is(err, detect.ErrTooFewToFit) || errors.Is(err, nn.ErrNotDifferentiable) {
			err = fmt.Errorf("%w: --quick fits nothing", err)
		}
		return err
	}
	return cmd
}

func (a *app) calibrate(ctx context.Context, c vitshield.Calibrator, paths []string, out string, force bool) error {
	if err := outfile.Check(out, force, func(path string) (err error) {
		c.Replaces, err = detect.OpenCalibration(path)
		return err
	}); err != nil {
		return err
	}
	images, err := preflight.Paths(ctx, paths, a.walkOptions(ctx, dataset.Options{}), a.stages())
	if err != nil {
		return err
	}
	kept := work.Beside(out)
	c.Images, c.Progress, c.Work = len(images), a.stages(), string(kept)
	calibration, err := c.Calibrate(ctx, batch.Opened(images))
	if err != nil {
		return err
	}
	if err := calibration.Save(out); err != nil {
		return err
	}
	kept.Remove()
	preset, _ := calibration.Preset()
	return a.print(calibrated{out, preset.Name, calibration.Images(), len(preset.FittedOn()), 1 / float64(calibration.Images()+1)})
}

// surrogatesFlag adds the flag whose value vitshield.OpenSurrogates takes.
func surrogatesFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("fit-surrogate", vitshield.DefaultSurrogates(),
		"a `model` from which default and strict learn transferred attacks; with none they miss most")
}
