package main

import (
	"context"
	"errors"
	"fmt"
	"image"
	"os"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/internal/par"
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
		if entries, _ := os.ReadDir(*out); len(entries) > 0 {
			return fmt.Errorf("--out %s: the folder is not empty", *out)
		}
		if a.options.Bundle != "" && len(paths) > 0 {
			return errors.New("a bundle has no f32 weights to compare with: leave out the images, or pack from --model")
		}
		bundle, err := vitshield.LoadBundle(cmd.Context(), a.options)
		if err != nil {
			return err
		}
		model, err := bundle.Models.Shielded()
		if err != nil {
			return err
		}
		report := packed{Out: *out, Precision: model.Info().Precision}
		if len(paths) > 0 {
			if err := a.compareWithF32(cmd.Context(), model, paths, &report); err != nil {
				return err
			}
		}
		if err := bundle.Save(*out); err != nil {
			return err
		}
		return a.print(report)
	}
	return cmd
}

func (a *app) compareWithF32(ctx context.Context, model nn.Model, paths []string, report *packed) error {
	options := a.options
	options.Precision = nn.F32
	exact, err := vitshield.OpenModel(ctx, options)
	if err != nil {
		return err
	}
	type comparison struct {
		same bool
		err  error
	}
	bar, tapes := a.imageProgress(ctx, "comparing with f32", paths), newTapes()
	defer bar.clear()
	report.Agree = new(0)
	for c := range par.Ordered(len(tapes), a.images(ctx, paths), func(worker int, img image.Image, err error) comparison {
		if err != nil {
			return comparison{err: err}
		}
		t := &tapes[worker]
		t.Reset(ctx)
		want, wantErr := nn.Classify(t, exact, img)
		got, gotErr := nn.Classify(t, model, img)
		return comparison{got.Label == want.Label, errors.Join(wantErr, gotErr)}
	}) {
		if c.err != nil {
			return c.err
		}
		if report.Images++; c.same {
			*report.Agree++
		}
		bar.step()
	}
	return nil
}
