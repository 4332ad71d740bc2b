package main

import (
	"errors"
	"fmt"
	"image"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/nn"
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
	o, flags := attack.DefaultRefinerOptions(), cmd.Flags()
	out := outFlag(cmd, "the safetensors `file` to write, which must be new")
	name := flags.String("surrogate", attack.DefaultSurrogate("tr"), "hub name or local folder of the `model`")
	flags.IntVar(&o.Epochs, "epochs", o.Epochs, "passes over the images")
	flags.IntVar(&o.Batch, "batch", o.Batch, "images in a step")
	flags.Float32Var(&o.Adam.Rate, "lr", o.Adam.Rate, "peak learning rate")
	flags.TextVar(&a.options.Precision, "precision", nn.Auto, "of the arithmetic: `auto`, f32 or bf16")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		ctx := cmd.Context()
		if a.options.Precision == nn.Int8 {
			return errors.New("--precision int8 can't train: use auto, f32 or bf16")
		}
		if err := errors.Join(o.Validate(), checkOutFile(*out, func(string) error { return fs.ErrExist })); err != nil {
			return err
		}
		surrogate, err := a.openSurrogate(ctx, *name)
		if err != nil {
			return err
		}
		samples, err := a.listSamples(ctx, paths, dataset.Options{Labels: true, Classes: surrogate.Info().Classes, Split: "train"})
		if err != nil {
			return err
		}
		if a.seed != nil {
			o.Seed = *a.seed
		}
		o.Progress = (&training{app: a}).stepReporter()
		refiner, err := attack.TrainRefiner(ctx, surrogate, len(samples), func(i int) (image.Image, int, error) {
			img, err := samples[i].Open()
			return img, samples[i].Label, err
		}, o)
		if err == nil {
			err = atomicfile.Write(*out, refiner.Save)
		}
		if err != nil {
			return err
		}
		return a.print(trainedTR{*out, len(samples), *name})
	}
	return cmd
}
