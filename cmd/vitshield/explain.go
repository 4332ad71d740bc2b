package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/outfile"
	"github.com/vitshield/vitshield/internal/picture"
)

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain --out FILE PATH",
		Short:   "Draw an image, its second views, and where attention moved",
		Example: `  vitshield explain --out why.png photo.jpg`,
		Args:    cobra.ExactArgs(1),
	}
	a.guardFlags(cmd)
	out, force := outFlag(cmd, "the PNG `file` to write"), forceFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		samples, err := a.listSamples(cmd.Context(), paths, dataset.Options{})
		if err != nil {
			return err
		}
		if len(samples) != 1 {
			return fmt.Errorf("%s holds %d images, and explain draws one", paths[0], len(samples))
		}
		img, err := samples[0].Open()
		if err != nil {
			return err
		}
		if err := outfile.CheckPicture(*out, *force, samples[0].Path); err != nil {
			return err
		}
		guard, err := vitshield.Load(cmd.Context(), a.options)
		if err != nil {
			return err
		}
		explanation, err := guard.Explain(cmd.Context(), img, a.seedFor(samples[0].Name))
		if err != nil {
			return err
		}
		if err := outfile.WritePicture(*out, picture.Explain(explanation)); err != nil {
			return err
		}
		a.note("wrote %s", *out)
		return a.printTable(checkedHeader, newChecked(guard, samples[0].Path, explanation.Verdict))
	}
	return cmd
}
