package main

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/eval/report"
	"github.com/vitshield/vitshield/eval/spec"
	"github.com/vitshield/vitshield/internal/eta"
	"github.com/vitshield/vitshield/internal/outfile"
	"github.com/vitshield/vitshield/internal/setting"
)

// An evaluation is the flags of eval.
type evaluation struct {
	*app
	out        *string
	force      *bool
	surrogates *[]string
	reference  []string
	examples   bool
	plan       spec.Plan
	run        eval.Options
	shard      eval.Shard
}

func (a *app) evalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval --out DIR PATH...",
		Short: "Attack your model on your images, and report what the detectors and defences achieve",
		Long: `Attack your model on your images, and report what the detectors and defences achieve, in report.html and results.json.

Part of the images calibrate the detectors, and others test them. Work is kept as it is done, so the same command resumes,
and another detector reuses the attacks. The seed is 0 unless --seed is given.

` + spec.Help(),
		Example: `  vitshield eval --model timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k --out report/ my-photos/
  vitshield eval --attack pgd --attack adaptive --eps 2/255,8/255 --detector vitguard:layer=3,full --out report/ my-photos/
  vitshield eval --shard 1/2 --out part1/ my-photos/    # and 2/2 elsewhere, then:
  vitshield eval --merge part1/ --merge part2/ --out report/ my-photos/`,
		Args: needPaths,
	}
	a.guardFlags(cmd)
	e := &evaluation{app: a, out: outFlag(cmd, "the `folder` for report.html and results.json"), surrogates: surrogatesFlag(cmd)}
	e.force = forceFlag(cmd)
	flags := cmd.Flags()
	flags.Lookup("calibration").Usage = "measure the guard of this `file` from calibrate, as it stands"
	flags.Lookup("preset").Usage = "measure this preset alone: short for --detector"
	flags.Lookup("fpr").Usage = "the rate of false alarms to report first (default 1%, or 5% with too few images)"
	for _, key := range setting.Keys(&e.plan) {
		flags.Func(key.Name, key.Help, func(value string) error {
			return setting.Apply(spec.Of("eval", key.Name, value), &e.plan)
		})
	}
	flags.StringArrayVar(&e.reference, "calibrate-on", nil,
		"take calibration and fitting images from this `path`, and test images alone from PATH")
	flags.StringVar(&e.run.Work, "work", "", "the `folder` that keeps adversarial images and scores (default work, in --out)")
	flags.Func("shard", "do part `i/n` of the work, and write no report", e.shard.Set)
	flags.StringArrayVar(&e.run.Merge, "merge", nil, "also read the work in this `folder`: a shard's --out or --work")
	flags.BoolVar(&e.examples, "examples", false, "show a success of each attack, which puts some of your pictures in the report")
	complete(cmd, "at", "file", "input")
	complete(cmd, "attack", spec.AttackKinds()...)
	complete(cmd, "detector", spec.DetectorKinds()...)
	complete(cmd, "defence", spec.DefenceKinds()...)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		err := e.evaluate(cmd.Context(), paths)
		if cmd.Context().Err() != nil {
			e.note("\nthe same command goes on from %s", plain(e.run.Work))
		}
		return err
	}
	return cmd
}

func (e *evaluation) evaluate(ctx context.Context, paths []string) error {
	e.run.Work = cmp.Or(e.run.Work, filepath.Join(*e.out, eval.WorkName))
	if err := outfile.CheckOutside(e.run.Work, slices.Concat(paths, e.reference)); err != nil {
		return err
	}
	if err := report.Prepare(*e.out, *e.force); err != nil {
		return err
	}
	builder := spec.Builder{
		Options: e.options, Surrogates: *e.surrogates,
		Paths: paths, Reference: e.reference, Walk: e.walkOptions(ctx, dataset.Options{}),
	}
	suite, err := builder.Build(ctx, e.plan)
	if err != nil {
		return err
	}
	suite.Seed, suite.Examples, suite.About["version"] = e.seedOrZero(), e.examples, version()
	meter := eta.New(e.stderr)
	defer meter.Clear()
	e.run.Progress = func(p eval.Progress) { meter.ShowLeft(plain(p.Stage), p.Done, p.Total, p.Left) }
	if e.shard.Of > 0 {
		if err := eval.RunShard(ctx, suite, e.run, e.shard); err != nil {
			return err
		}
		meter.Clear()
		e.note("this shard is done. With every shard's folder at hand, run this again without --shard, and with --merge for each.")
		return nil
	}
	r, err := eval.Run(ctx, suite, e.run)
	if err != nil {
		return err
	}
	meter.Clear()
	if err := report.Save(*e.out, r); err != nil {
		return err
	}
	return e.print(evaluated{report.Digest(*e.out, r)})
}

type evaluated struct{ report.Brief }

func (e evaluated) row() string { return e.Text(plain) }
