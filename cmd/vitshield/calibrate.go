package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/detect"
)

type calibrated struct {
	Out       string  `json:"out"`
	Images    int     `json:"images"`
	LowestFPR float64 `json:"lowest_fpr"`
}

func (c calibrated) row() string {
	return fmt.Sprintf("wrote %s from %d images; it serves any --fpr from %.3g%% up", plain(c.Out), c.Images, 100*c.LowestFPR)
}

func (a *app) calibrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "calibrate --out FILE PATH...",
		Short: "Make thresholds from your own clean images",
		Long: `Make thresholds from your own clean images, which should be like those that the guard will meet.

A rate of 1% needs 99 images, and about 300 to hold reliably. The file keeps the preset's settings and the images' scores, no pixels.`,
		Example: `  vitshield calibrate --model my-model/ --out calibration.json clean-photos/
  vitshield calibrate --preset vitguard --layer 3 --full-recovery --out calibration.json clean-photos/`,
		Args: needPaths,
	}
	a.presetFlags(cmd)
	out, settings := outFlag(cmd, "the calibration `file` to write"), detect.DefaultViTGuard()
	vitguardFlags := vitguardFlags(&settings)
	cmd.Flags().AddFlagSet(vitguardFlags)

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		preset, err := detect.PresetByName(cmp.Or(a.options.Preset, "default"))
		if err != nil {
			return err
		}
		if preset.ViTGuard != nil {
			preset.ViTGuard = &settings
		} else if flag := firstChanged(vitguardFlags); flag != "" {
			return fmt.Errorf("--%s is a setting of --preset vitguard", flag)
		}
		if err := checkOutFile(*out, isCalibration); err != nil {
			return err
		}
		models, err := vitshield.OpenModels(cmd.Context(), a.options, preset)
		if err != nil {
			return err
		}
		bar := a.imageProgress("calibrating", paths)
		options := detect.CalibrateOptions{FPR: a.options.FPR, Seed: a.seed, Progress: bar.step}
		calibration, err := preset.Calibrate(cmd.Context(), models, a.images(cmd.Context(), paths), options)
		if bar.clear(); err != nil {
			return err
		}
		if err := calibration.Save(*out); err != nil {
			return err
		}
		return a.print(calibrated{*out, calibration.Images(), 1 / float64(calibration.Images()+1)})
	}
	return cmd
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
