package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/defence"
	"github.com/vitshield/vitshield/eval/spec"
	"github.com/vitshield/vitshield/internal/work"
)

type compared defence.Row

const comparedHeader = "ACCURACY  IMAGES  ABSTAINED  DEFENCE                           PATH"

func (c compared) row() string {
	return fmt.Sprintf("%7.1f%%  %6d  %9d  %-32s  %s", c.Accuracy, c.Images, c.Abstained, plain(c.Defence), plain(c.Path))
}

func (a *app) shieldCompareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare PATH...",
		Short: "Measure the accuracy of shields, rivals and controls on labelled images",
		Long: `Measure the accuracy of shields, rivals and controls on labelled images, beside that of the model alone.

Each PATH is a set of its own, such as clean images or a folder from attack. An abstention counts as wrong.`,
		Example: `  vitshield shield compare --with vit.shield --random --jpeg 50 clean-photos/ attacked-photos/
  vitshield shield compare --smoothing 0.25 --rival fine-tuned-model/ attacked-photos/`,
		Args: needPaths,
	}
	a.modelFlags(cmd)
	flags := cmd.Flags()
	shields := flags.StringArray("with", nil, "a shield's `file`; may be repeated")
	random := flags.Bool("random", false, "add, for each shield, a random mask of equal density")
	qualities := flags.IntSlice("jpeg", nil, "add JPEG compression at each quality in a `list`")
	sigmas := flags.Float64Slice("smoothing", nil, "add randomized smoothing at each σ in a `list`")
	draws := flags.Int("draws", 100, "passes for each answer of smoothing")
	rivals := flags.StringArray("rival", nil, "add another `model` with the same classes; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if *random && len(*shields) == 0 {
			return errors.New("--random needs a shield to take its density from: add --with")
		}
		var specs []spec.Spec
		for _, path := range *shields {
			specs = append(specs, spec.Of("shield", "as", path, "file", path))
			if *random {
				specs = append(specs, spec.Of("shield", "as", "random like "+path, "file", path, "random", a.seedOrZero()))
			}
		}
		for _, quality := range *qualities {
			specs = append(specs, spec.Of("jpeg", "as", fmt.Sprint("jpeg ", quality), "quality", quality))
		}
		for _, sigma := range *sigmas {
			specs = append(specs, spec.Of("smoothing", "as", fmt.Sprint("smoothing ", sigma), "sigma", sigma, "draws", *draws))
		}
		for _, name := range *rivals {
			specs = append(specs, spec.Of("model", "as", name, "name", name))
		}
		return a.compare(cmd.Context(), specs, paths)
	}
	return cmd
}

func (a *app) compare(ctx context.Context, specs []spec.Spec, paths []string) error {
	model, err := vitshield.OpenModel(ctx, a.options)
	if err != nil {
		return err
	}
	c := defence.Comparison{Model: model, Walk: a.walkOptions(ctx, dataset.Options{}), Seed: a.seed, Progress: a.stages()}
	c.Work = a.resume(work.InCache(append([]string{"compare"}, paths...)...))
	builder := spec.Builder{Options: a.options, Model: model}
	for _, s := range specs {
		d, err := builder.Defence(ctx, s)
		if err != nil {
			return err
		}
		c.Entries = append(c.Entries, defence.Entry(d))
	}
	rows, err := c.Run(ctx, paths)
	if err != nil {
		return err
	}
	work.Folder(c.Work).Remove()
	var lines []result
	for _, row := range rows {
		lines = append(lines, compared(row))
	}
	return a.printTable(comparedHeader, lines...)
}
