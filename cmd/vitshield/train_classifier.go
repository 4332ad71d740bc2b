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

type trainedClassifier train.ClassifierReport

func (c trainedClassifier) row() string {
	row := wroteCheckpoint(c.Report) + fmt.Sprintf("the accuracy is %.2f%% over %d classes", 100*c.Accuracy, c.Classes)
	if c.Attacked != nil {
		row += fmt.Sprintf(", and %.2f%% under %d steps of PGD", 100**c.Attacked, train.TestSteps)
	}
	row += "\nACCURACY  IMAGES  CLASS"
	for _, class := range c.ByClass {
		row += fmt.Sprintf("\n%7.1f%%  %6d  %s", 100*class.Accuracy, class.Images, shortName(class.Name))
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
	t := a.classifierTraining(cmd, train.DefaultHeadOptions())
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

If the images' classes are not the model's, it first gets a new head, as from train head.`,
		Example: `  vitshield train classifier --out my-model/ photos-by-class/
  vitshield train classifier --model my-model/ --eps 4/255 --out my-robust-model/ photos-by-class/`,
		Args: needPaths,
	}
	t, flags := a.classifierTraining(cmd, train.DefaultClassifierOptions()), cmd.Flags()
	keep := flags.Bool("keep-classes", false, "keep the model's head, and read the labels as some of its classes")
	flags.Func("eps", "adversarial training within this L∞ `budget` in pixel units, such as 4/255", func(text string) (err error) {
		t.run.Options.Eps, err = attack.ParseBudget(text, attack.LInf)
		return err
	})
	flags.IntVar(&t.run.Options.Steps, "steps", t.run.Options.Steps, "steps of PGD for each training image")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if flags.Changed("steps") && t.run.Options.Eps == 0 {
			return errors.New("--steps counts the steps of adversarial training, which needs --eps; --epochs sets the length of a run")
		}
		return t.classifier(cmd.Context(), paths, *keep, train.Classifier)
	}
	return cmd
}

func (a *app) classifierTraining(cmd *cobra.Command, o train.Options) *training {
	cmd.Flags().StringVar(&a.options.Model, "model", "", "hub name or local folder to start from (default "+vitshield.DefaultModel+")")
	return a.checkpointTraining(cmd, o)
}

func (t *training) classifier(ctx context.Context, paths []string, keepClasses bool, trainer train.Trainer) error {
	t.options.Precision = nn.F32
	start, err := vitshield.OpenModel(ctx, t.options)
	if err != nil {
		return err
	}
	classes := start.Info().Classes
	if keepClasses && len(classes) == 0 {
		return fmt.Errorf("--keep-classes: %w", nn.ErrHeadless)
	} else if keepClasses {
		t.data.Classes = classes
	}
	if err := t.gather(ctx, paths); err != nil {
		return err
	}
	if found := t.run.Data.Classes; len(classes) > 0 && !slices.Equal(classes, found) {
		t.note("a head for the images' %d classes replaces the model's %d", len(found), len(classes))
	}
	report, err := t.run.Classifier(ctx, start, trainer)
	return t.printUnless(err, trainedClassifier(report))
}
