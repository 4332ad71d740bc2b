package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

type calibrated struct {
	Out       string  `json:"out"`
	Images    int     `json:"images"`
	FitImages int     `json:"fit_images"`
	LowestFPR float64 `json:"lowest_fpr"`
}

func (c calibrated) row() string {
	fit := ""
	if c.FitImages > 0 {
		fit = fmt.Sprintf(", and a fit on %d others", c.FitImages)
	}
	return fmt.Sprintf("wrote %s from %d images%s; it serves any --fpr from %.3g%% up", plain(c.Out), c.Images, fit, 100*c.LowestFPR)
}

// A calibrator is the flags of calibrate.
type calibrator struct {
	*app
	out        *string
	quick      bool
	fitOf      string
	surrogates *[]string

	vitguard      detect.ViTGuard
	vitguardFlags *pflag.FlagSet
}

func (a *app) calibrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "calibrate --out FILE PATH...",
		Short: "Fit a guard to your model, and set its thresholds, from clean images",
		Long: `Fit a guard to your model, and set its thresholds, from clean images like those that it will meet.

The presets default and strict attack and damage some of the images, and learn to tell the two apart. For a rate of 1% that needs
400 images, of which 300 set the threshold alone; 600 is better. It takes some minutes for ViT-S on two cores.
With --quick, --fit-of or --preset vitguard nothing is fitted: 1% then needs 99 images, and about 300 to hold reliably.
The file keeps settings, weights and scores, and no pixels.`,
		Example: `  vitshield calibrate --model my-model/ --out calibration.json clean-photos/
  vitshield calibrate --quick --out calibration.json new-camera/
  vitshield calibrate --model my-model/ --preset strict --fit-of calibration.json --out strict.json clean-photos/
  vitshield calibrate --preset vitguard --layer 3 --full-recovery --out calibration.json clean-photos/`,
		Args: needPaths,
	}
	a.presetFlags(cmd)
	c := &calibrator{app: a, out: outFlag(cmd, "the calibration `file` to write"), surrogates: surrogatesFlag(cmd), vitguard: detect.DefaultViTGuard()}
	c.vitguardFlags = vitguardFlags(&c.vitguard)
	cmd.Flags().AddFlagSet(c.vitguardFlags)
	cmd.Flags().BoolVar(&c.quick, "quick", false, "fit nothing: keep the default model's built-in fit, or for another use a plain score that catches less")
	cmd.Flags().StringVar(&c.fitOf, "fit-of", "", "keep the fit of this calibration `file`, and set new thresholds")
	cmd.MarkFlagsMutuallyExclusive("quick", "fit-of", "fit-surrogate")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		err := c.calibrate(cmd.Context(), paths)
		if errors.Is(err, detect.ErrTooFewToFit) || errors.Is(err, nn.ErrNotDifferentiable) {
			err = fmt.Errorf("%w: --quick fits nothing", err)
		}
		return err
	}
	return cmd
}

func (c *calibrator) calibrate(ctx context.Context, paths []string) error {
	if err := checkOutFile(*c.out, isCalibration); err != nil {
		return err
	}
	preset, models, err := c.open(ctx)
	if err != nil {
		return err
	}
	options := detect.CalibrateOptions{FPR: c.options.FPR, Seed: c.seed}
	if preset.NeedsFit() {
		if !slices.Contains(paths, "-") { // too few are refused before any download or pass
			samples, _, err := dataset.List(paths, dataset.Options{Context: ctx})
			if err = cmp.Or(err, detect.CheckStudyImages(len(samples), c.options.FPR)); err != nil {
				return err
			}
		}
		if options.Surrogates, err = c.openSurrogates(ctx, *c.surrogates); err != nil {
			return err
		}
	}
	bar := c.imageProgress(ctx, "calibrating", paths)
	options.Progress, options.FitProgress = bar.step, func(done, total int) {
		if done == 1 {
			bar.clear()
			c.note("attacking and damaging %d of the images, to learn from", total)
			bar = c.progress("fitting", int64(total))
		}
		bar.set(int64(done))
	}
	calibration, err := preset.Calibrate(ctx, models, c.images(ctx, paths), options)
	if bar.clear(); err != nil {
		return err
	}
	if err := calibration.Save(*c.out); err != nil {
		return err
	}
	result := calibrated{Out: *c.out, Images: calibration.Images(), LowestFPR: 1 / float64(calibration.Images()+1)}
	if saved, _ := calibration.Preset(); saved.Learned != nil {
		result.FitImages = len(saved.Learned.Fit.Images)
	}
	return c.print(result)
}

// open returns the preset that the flags ask for, and its models.
func (c *calibrator) open(ctx context.Context) (p detect.Preset, m detect.Models, err error) {
	if p, err = detect.PresetByName(cmp.Or(c.options.Preset, "default")); err != nil {
		return p, m, err
	}
	if p.ViTGuard != nil {
		p.ViTGuard = &c.vitguard
	} else if flag := firstChanged(c.vitguardFlags); flag != "" {
		return p, m, fmt.Errorf("--%s is a setting of --preset vitguard", flag)
	}
	switch m, err = vitshield.OpenModels(ctx, c.options, p); {
	case err == nil && c.quick:
		p = p.Quick(m)
	case err == nil && c.fitOf != "":
		earlier, err := detect.OpenCalibration(c.fitOf)
		if err != nil {
			return p, m, err
		}
		if p, err = p.WithFitOf(earlier, m); err != nil {
			return p, m, fmt.Errorf("%s: %w", c.fitOf, err)
		}
	}
	return p, m, err
}

// surrogatesFlag adds the flag whose value openSurrogates takes.
func surrogatesFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("fit-surrogate", vitshield.DefaultSurrogates(),
		"a `model` from which default and strict learn transferred attacks; with none they miss most")
}

func (a *app) openSurrogates(ctx context.Context, names []string) (models []nn.Model, _ error) {
	for _, name := range names {
		if strings.EqualFold(name, "none") {
			continue
		}
		m, err := a.openSurrogate(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("a model to learn transferred attacks from (name a folder, or none, with --fit-surrogate): %w", err)
		}
		models = append(models, m)
	}
	return models, nil
}

func vitguardFlags(s *detect.ViTGuard) *pflag.FlagSet {
	flags := pflag.NewFlagSet("vitguard", pflag.ContinueOnError)
	flags.IntVar(&s.Layer, "layer", s.Layer, "vitguard: the block that the detectors read, from 0; -1 is the last")
	flags.IntVar(&s.Masks, "masks", s.Masks, "vitguard: reconstructions to average over")
	flags.Float64Var(&s.Ratio, "mask-ratio", s.Ratio, "vitguard: share of patches that a mask hides")
	flags.TextVar(&s.Masking, "masking", s.Masking, "vitguard: which patches to hide: `random`, salient or non-salient")
	flags.BoolVar(&s.Full, "full-recovery", s.Full, "vitguard: repaint the visible patches too")
	flags.BoolVar(&s.Attention, "attention", s.Attention, "vitguard: use detector I; turn it off with --attention=false")
	flags.BoolVar(&s.CLS, "cls", s.CLS, "vitguard: use detector II; turn it off with --cls=false")
	return flags
}

func firstChanged(flags *pflag.FlagSet) (name string) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Changed && name == "" {
			name = f.Name
		}
	})
	return name
}

func isCalibration(path string) error {
	_, err := detect.OpenCalibration(path)
	return err
}
