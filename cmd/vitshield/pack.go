package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/preflight"
	"github.com/vitshield/vitshield/nn"
)

type packed struct {
	Out       string       `json:"out"`
	Precision nn.Precision `json:"precision"`
	Images    int          `json:"images,omitempty"`
	Agree     *int         `json:"agree,omitempty"`
}

func (p packed) row() string {
	line := fmt.Sprintf("wrote %s at %v", plain(p.Out), p.Precision)
	if p.Agree != nil {
		line += fmt.Sprintf("; its label is f32's for %d of %d images (%.1f%%)", *p.Agree, p.Images, 100*float64(*p.Agree)/float64(p.Images))
	}
	return line
}

func (a *app) packCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pack --out DIR [PATH...]",
		Short: "Write weights, settings and calibration as one offline bundle",
		Long: `Write weights, settings and calibration as one offline bundle, which --bundle and detect.Open read on any CPU.

Given clean images, it prints how often the packed model's label is that of f32.`,
		Example: `  vitshield pack --precision int8 --out bundle/ clean-photos/
  vitshield pack --model my-model/ --calibration calibration.json --out bundle/`,
	}
	a.guardFlags(cmd)
	out := outFlag(cmd, "the new or empty `folder` to write")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := atomicfile.CheckDir(*out); err != nil {
			return fmt.Errorf("--out: %w", err)
		}
		clean, err := preflight.Paths(cmd.Context(), paths, a.walkOptions(cmd.Context(), dataset.Options{}), a.stages())
		if err != nil && len(paths) > 0 {
			return err
		}
		bundle, err := vitshield.LoadBundle(cmd.Context(), a.options)
		if err != nil {
			return err
		}
		report := packed{Out: *out, Precision: bundle.Models.Classifier.Info().Precision}
		if len(paths) > 0 {
			step := batch.Counter(a.stages(), "comparing with f32", len(clean))
			agree, images, err := vitshield.AgreeWithF32(cmd.Context(), a.options, bundle, batch.Opened(clean), step)
			if err != nil {
				return err
			}
			report.Images, report.Agree = images, &agree
		}
		if err := bundle.Save(*out); err != nil {
			return err
		}
		return a.print(report)
	}
	return cmd
}
