package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/train"
)

type trainedClassifier struct {
	trained
	Classes  int     `json:"classes"`
	Accuracy float64 `json:"accuracy"`
	// Attacked is the accuracy under PGD, after adversarial training.
	Attacked *float64 `json:"adversarial_accuracy,omitempty"`
}

func (c trainedClassifier) row() string {
	row := c.trained.row() + fmt.Sprintf("the accuracy is %.2f%% over %d classes", 100*c.Accuracy, c.Classes)
	if c.Attacked != nil {
		row += fmt.Sprintf(", and %.2f%% under %d steps of PGD", 100**c.Attacked, train.TestSteps)
	}
	return row
}

func (a *app) trainHeadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "head --out DIR PATH...",
		Short: "Fit a linear head for your own classes on a frozen backbone",
		Long: `Fit a linear head for your own classes on a frozen backbone, which sees each image once.

The classes are the names of the class folders, or the labels in a labels.csv.`,
		Example: "  vitshield train head --model google/vit-base-patch16-224-in21k --out my-model/ photos-by-class/",
		Args:    needPaths,
	}
	t := a.classifierTraining(cmd, train.DefaultHeadOptions(), false)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		return t.classifier(cmd.Context(), paths, false, train.Head)
	}
	return cmd
}

func (a *app) trainClassifierCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "classifier --out DIR PATH...",
		Short: "Fine-tune a whole classifier, on adversarial images if you like",
		Long: `Fine-tune a whole classifier. With --eps, each step trains on images that PGD has just attacked.

If the images' classes are not the model's, it first gets a new head, as from train head.` + resumeHelp,
		Example: `  vitshield train classifier --out my-model/ photos-by-class/
  vitshield train classifier --model my-model/ --eps 4/255 --out my-robust-model/ photos-by-class/`,
		Args: needPaths,
	}
	t, flags := a.classifierTraining(cmd, train.DefaultClassifierOptions(), true), cmd.Flags()
	keep := flags.Bool("keep-classes", false, "keep the model's head, and read the labels as some of its classes")
	flags.Func("eps", "adversarial training within this L∞ `budget` in pixel units, such as 4/255", func(text string) (err error) {
		t.options.Eps, err = attack.ParseBudget(text, attack.LInf)
		return err
	})
	flags.IntVar(&t.options.Steps, "steps", t.options.Steps, "steps of PGD for each training image")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if flags.Changed("steps") && t.options.Eps == 0 {
			return errors.New("--steps counts the steps of adversarial training, which needs --eps; --epochs sets the length of a run")
		}
		return t.classifier(cmd.Context(), paths, *keep, train.Classifier)
	}
	return cmd
}

func (a *app) classifierTraining(cmd *cobra.Command, o train.Options, resumable bool) *training {
	cmd.Flags().StringVar(&a.options.Model, "model", "", "hub name or local folder to start from (default "+vitshield.DefaultModel+")")
	return a.training(cmd, o, resumable)
}

type classifierTrainer func(context.Context, nn.Model, train.Data, train.Options) (train.Model, error)

func (t *training) classifier(ctx context.Context, paths []string, keepClasses bool, trainer classifierTrainer) error {
	open := t.app.options
	open.Precision = nn.F32
	start, err := vitshield.OpenModel(ctx, open)
	if err != nil {
		return err
	}
	classes := start.Info().Classes
	if keepClasses {
		if t.data.Classes = classes; len(classes) == 0 {
			return fmt.Errorf("--keep-classes: %w", nn.ErrHeadless)
		}
	}
	d, err := t.gather(ctx, paths)
	if err != nil {
		return err
	}
	if len(classes) > 0 && !slices.Equal(classes, d.Classes) {
		t.note("a head for the images' %d classes replaces the model's %d", len(d.Classes), len(classes))
	}
	open.Model, err = t.save(func(dir string) error {
		m, err := trainer(ctx, start, d, t.options)
		if err != nil {
			return err
		}
		return m.Save(dir)
	})
	if err != nil {
		return err
	}

	open.Precision = t.options.Precision
	saved, err := vitshield.OpenModel(ctx, open)
	if err != nil {
		return err
	}
	clean, attacked, err := train.Accuracy(ctx, saved, d.Test, t.options.Eps, t.show)
	if err != nil {
		return fmt.Errorf("%s is written, but testing it failed: %w", *t.out, err)
	}
	result := trainedClassifier{trained: t.summary(d), Classes: len(d.Classes), Accuracy: clean}
	if t.options.Eps > 0 {
		result.Attacked = &attacked
	}
	return t.print(result)
}
