package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/eval/spec"
)

// An evaluation is the flags of eval.
type evaluation struct {
	*app
	cmd *cobra.Command
	out *string

	plan               spec.Plan // as the flags have it
	budgets, reference []string
	place, shard       string
	surrogates         *[]string
	run                eval.Options
}

func (a *app) evalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval --out DIR PATH...",
		Short: "Attack your model on your images, and report what the detectors and defences achieve",
		Long: `Attack your model on your images, and report what the detectors and defences achieve, in report.html and results.json.

Part of the images calibrate the detectors, and others test them. With no flags the suite takes about ten minutes on two cores
for ViT-Tiny. Work is kept as it is done, so the same command resumes, and another detector reuses the attacks.
The seed is 0 unless --seed is given.

A SPEC is kind or kind:key=value,key=value; repeat a key to sweep it, and a flag to add more. "none" clears a list.
  attacks    ` + strings.Join(attackKinds(), " ") + `
             with the attack command's flags as keys, and images, successes, tries, against
  detectors  ` + strings.Join(spec.DetectorKinds(), " ") + `
             ViTGuard's keys are layer (or all), masks, ratio, masking, full, mae, saliency
  defences   ` + strings.Join(spec.DefenceKinds(), " "),
		Example: `  vitshield eval --model timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k --out report/ my-photos/
  vitshield eval --attack pgd --attack adaptive --eps 2/255,8/255 --detector vitguard:layer=3,full --out report/ my-photos/
  vitshield eval --shard 1/2 --out part1/ my-photos/    # and 2/2 elsewhere, then:
  vitshield eval --merge part1/ --merge part2/ --out report/ my-photos/`,
		Args: needPaths,
	}
	a.presetFlags(cmd)
	e, flags := &evaluation{app: a, cmd: cmd, out: outFlag(cmd, "the `folder` for report.html and results.json")}, cmd.Flags()
	e.surrogates = surrogatesFlag(cmd)
	flags.Lookup("preset").Usage = "measure this preset alone: short for --detector"
	flags.Lookup("fpr").Usage = "the rate of false alarms to report first (default 1%, or 5% with too few images)"
	for _, l := range e.plan.Lists() {
		flags.StringArrayVar(l.Specs, l.Name, nil, evalUsage[l.Name])
	}
	for _, c := range e.plan.Counts() {
		flags.IntVar(c.Value, c.Name, 0, evalUsage[c.Name])
	}
	flags.StringSliceVar(&e.budgets, "eps", nil, "a `list` of budgets, such as 2/255,8/255, for each --attack that has a budget and sets none")
	flags.StringVar(&e.place, "at", "file", "`file`: attack the file's own pixels, through the resize; input: what the model sees")
	flags.StringArrayVar(&e.reference, "calibrate-on", nil, "take calibration and fitting images from this `path`, and test images alone from PATH")
	flags.StringVar(&e.run.Work, "work", "", "the `folder` that keeps adversarial images and scores (default work, in --out)")
	flags.StringVar(&e.shard, "shard", "", "do part `i/n` of the work, and write no report")
	flags.StringArrayVar(&e.run.Merge, "merge", nil, "also read the work in this `folder`: a shard's --out or --work")
	complete(cmd, "at", "file", "input")
	complete(cmd, "attack", attackKinds()...)
	complete(cmd, "detector", spec.DetectorKinds()...)
	complete(cmd, "defence", spec.DefenceKinds()...)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error { return e.evaluate(cmd.Context(), paths) }
	return cmd
}

var evalUsage = map[string]string{
	"attack":             "an attack's `spec` (default a suite of them, adaptive included)",
	"detector":           "a detector's `spec`; the summary is about the first (default the presets default and vitguard)",
	"defence":            "a defence's `spec` (default jpeg)",
	"fit-attack":         "the `spec` of an attack that kdbu, lid and mscn learn from (default fgsm and pgd)",
	"test-images":        "the most clean images to test on (default 100 to 200, by the model's size)",
	"calibration-images": "the most images to calibrate on (default 299)",
	"fit-images":         "the most images for detectors that learn (default 150)",
	"attack-images":      "test images to take for each attack; 0 is all (default 15 to 35, or all with --successes)",
	"harmless-images":    "test images to check after JPEG, blur, noise, low light and shrinking (default 30 to 40)",
	"timed-images":       "test images to time each detector on (default 9)",
	"recovered-images":   "successes of each attack for which the first detector's recovered label is checked (default 10)",
	"successes":          "stop each attack once it has fooled the model this often (default never)",
	"tries":              "times that an attacker may send an image (default 10, and 100 for adaptive attacks)",
}

func (e *evaluation) evaluate(ctx context.Context, paths []string) error {
	at, err := attack.ParseAt(e.place)
	if err != nil {
		return fmt.Errorf("--at: %w", err)
	}
	part, parts, err := parseShard(e.shard)
	if err != nil {
		return err
	}
	if err := e.checkFolders(slices.Concat(paths, e.reference)); err != nil {
		return err
	}
	suite, err := e.suite(ctx)
	if err != nil {
		return err
	}
	suite.At, suite.Seed, suite.FPR = at, e.seedOrZero(), e.options.FPR
	suite.About = map[string]string{"model": cmp.Or(e.options.Model, e.options.Bundle, vitshield.DefaultModel), "version": version()}
	if e.options.Shield != "" {
		suite.About["shield"] = e.options.Shield
	}
	// A data set with parts gives its training part to calibration, and its test part to testing.
	walk := dataset.Options{Labels: true, Classes: suite.Model.Info().Classes}
	if e.reference != nil {
		walk.Split = "train"
		if suite.Reference, err = e.evalImages(ctx, e.reference, walk); err != nil {
			return fmt.Errorf("--calibrate-on: %w", err)
		}
		walk.Split = "test"
	}
	if suite.Images, err = e.evalImages(ctx, paths, walk); err != nil {
		return err
	}
	meter := e.meter()
	defer meter.clear()
	e.run.Progress = meter.show
	if parts > 0 {
		if err := eval.RunShard(ctx, suite, e.run, part, parts); err != nil {
			return e.resumable(ctx, err)
		}
		meter.clear()
		e.note("shard %s is done. With every shard's folder at hand, run this again without --shard, and with --merge for each.", e.shard)
		return nil
	}
	results, err := eval.Run(ctx, suite, e.run)
	if meter.clear(); err != nil {
		return e.resumable(ctx, err)
	}
	return e.publish(results)
}

func (e *evaluation) resumable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		e.note("\nthe same command goes on from %s", plain(e.run.Work))
	}
	return err
}

func parseShard(text string) (i, n int, err error) {
	if text == "" {
		return 0, 0, nil
	}
	part, parts, _ := strings.Cut(text, "/")
	i, errI := strconv.Atoi(part)
	n, errN := strconv.Atoi(parts)
	if errors.Join(errI, errN) != nil || i < 1 || i > n {
		return 0, 0, fmt.Errorf("--shard %s: write it as i/n, from 1/4 to 4/4 for four machines", plain(text))
	}
	return i, n, nil
}

func (e *evaluation) evalImages(ctx context.Context, paths []string, o dataset.Options) (images []eval.Image, _ error) {
	samples, err := e.listSamples(ctx, paths, o)
	for _, s := range samples {
		images = append(images, eval.Image{Path: filepath.ToSlash(s.Path), Name: s.Name, Label: s.Label, Open: s.Open})
	}
	return images, err
}
