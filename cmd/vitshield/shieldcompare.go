package main

import (
	"context"
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/defence"
	"github.com/vitshield/vitshield/neuroshield"
	"github.com/vitshield/vitshield/nn"
)

type compared struct {
	Path    string `json:"path"`
	Defence string `json:"defence"`
	defence.Score
	Accuracy float64 `json:"accuracy"`
}

const comparedHeader = "ACCURACY  IMAGES  ABSTAINED  DEFENCE                           PATH"

func (c compared) row() string {
	return fmt.Sprintf("%7.1f%%  %6d  %9d  %-32s  %s", c.Accuracy, c.Images, c.Abstained, plain(c.Defence), plain(c.Path))
}

// A lineUp is the flags that choose defences, and then the defences.
type lineUp struct {
	shields, rivals []string
	random          bool
	qualities       []int
	sigmas          []float64
	smoothing       defence.Smoothing

	names    []string
	defences []defence.Defence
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
	l, flags := lineUp{smoothing: defence.DefaultSmoothing()}, cmd.Flags()
	flags.StringArrayVar(&l.shields, "with", nil, "a shield's `file`; may be repeated")
	flags.BoolVar(&l.random, "random", false, "add, for each shield, a random mask of equal density")
	flags.IntSliceVar(&l.qualities, "jpeg", nil, "add JPEG compression at each quality in a `list`")
	flags.Float64SliceVar(&l.sigmas, "smoothing", nil, "add randomized smoothing at each σ in a `list`")
	flags.IntVar(&l.smoothing.Draws, "draws", 100, "passes for each answer of smoothing")
	flags.StringArrayVar(&l.rivals, "rival", nil, "add another `model` with the same classes, such as a fine-tuned one; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		ctx := cmd.Context()
		model, err := vitshield.OpenModel(ctx, a.options)
		if err != nil {
			return err
		}
		if err := l.build(ctx, a, model); err != nil {
			return err
		}
		sets := make([][]dataset.Sample, len(paths))
		for i, path := range paths {
			if sets[i], err = a.listSamples(ctx, []string{path}, dataset.Options{Labels: true, Classes: model.Info().Classes}); err != nil {
				return err
			}
			if bad := slices.IndexFunc(sets[i], func(s dataset.Sample) bool { return s.Label < 0 }); bad >= 0 {
				return fmt.Errorf("%s has no true label: give a labels.csv or class folders", sets[i][bad].Path)
			}
		}
		err = a.printTable(comparedHeader)
		for i := 0; i < len(paths) && err == nil; i++ {
			err = l.measure(ctx, a, paths[i], sets[i])
		}
		return err
	}
	return cmd
}

func (l *lineUp) add(name string, d defence.Defence) {
	l.names, l.defences = append(l.names, name), append(l.defences, d)
}

func (l *lineUp) build(ctx context.Context, a *app, model nn.Model) error {
	l.add("none", defence.Of(model))
	if l.random && len(l.shields) == 0 {
		return errors.New("--random needs a shield to take its density from: add --with")
	}
	for _, path := range l.shields {
		if err := l.addShield(path, model, a.seedOrZero()); err != nil {
			return err
		}
	}
	for _, quality := range l.qualities {
		compressed, err := defence.JPEG(model, quality)
		if err != nil {
			return err
		}
		l.add(fmt.Sprint("jpeg ", quality), defence.Of(compressed))
	}
	for _, l.smoothing.Sigma = range l.sigmas {
		if err := l.smoothing.Validate(); err != nil {
			return err
		}
		l.add(fmt.Sprint("smoothing ", l.smoothing.Sigma), l.smoothing.Defence(model))
	}
	for _, name := range l.rivals {
		rival, err := a.openSurrogate(ctx, name)
		if err == nil {
			err = attack.CheckSurrogate(model, rival)
		}
		if err != nil {
			return fmt.Errorf("--rival %s: %w", name, err)
		}
		l.add(name, defence.Of(rival))
	}
	return nil
}

func (l *lineUp) addShield(path string, model nn.Model, seed uint64) error {
	shield, err := neuroshield.Open(path)
	if err != nil {
		return err
	}
	shielded, err := shield.Wrap(model)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if l.add(path, defence.Of(shielded)); l.random {
		l.add("random like "+path, defence.Of(nn.WithHook(model, shield.Shuffled(seed))))
	}
	return nil
}

func (l *lineUp) measure(ctx context.Context, a *app, path string, samples []dataset.Sample) error {
	bar := a.progress("measuring", int64(len(samples)))
	scores, err := defence.Measure(ctx, l.defences, func(yield func(defence.Case, error) bool) {
		for _, s := range samples {
			img, err := s.Open()
			if !yield(defence.Case{Name: s.Name, Versions: []image.Image{img}, Label: s.Label}, err) {
				return
			}
			bar.step()
		}
	}, a.seed)
	if bar.clear(); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for i, score := range scores {
		if err := a.print(compared{path, l.names[i], score[0], score[0].Accuracy()}); err != nil {
			return err
		}
	}
	return nil
}
