package main

import (
	"cmp"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/outfile"
	"github.com/vitshield/vitshield/train"
)

type trainedTR struct {
	Out       string `json:"out"`
	Images    int    `json:"images"`
	Surrogate string `json:"surrogate"`
}

func (r trainedTR) row() string {
	return fmt.Sprintf("wrote %s from %d images, for the surrogate %s", plain(r.Out), r.Images, plain(r.Surrogate))
}

func (a *app) trainTRCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tr --out FILE PATH...",
		Short: "Train the modules of the Token Refinement attack",
		Long: `Train the modules of the Token Refinement attack, for one surrogate, which is left as it is.

Without true labels, the surrogate's own answer is the label. Of a data set with parts, only the training part is read.`,
		Example: `  vitshield train tr --out modules.safetensors training-photos/
  vitshield attack --method tr --modules modules.safetensors --out adversarial/ photos/`,
		Args: needPaths,
	}
	o := train.Options{FitOptions: attack.DefaultRefinerOptions()}
	t := a.training(cmd, o, "the safetensors `file` to write, which must be new")
	force := forceFlag(cmd)
	name := cmd.Flags().String("surrogate", attack.DefaultSurrogate("tr"), "hub name or local folder of the `model`")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		ctx := cmd.Context()
		never := func(string) error { return fs.ErrExist }
		if err := cmp.Or(t.prepare(ctx), outfile.Check(*t.out, *force, never)); err != nil {
			return err
		}
		a.options.Precision = t.run.Options.Precision
		surrogate, err := a.openSurrogate(ctx, *name)
		if err != nil {
			return err
		}
		walk := dataset.Options{Labels: true, Classes: surrogate.Info().Classes, Split: "train"}
		if t.run.Data.Train, _, err = dataset.List(paths, a.walkOptions(ctx, walk)); err != nil {
			return err
		}
		return a.printUnless(t.run.Refiner(ctx, surrogate), trainedTR{*t.out, len(t.run.Data.Train), *name})
	}
	return cmd
}
