package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/attack/adaptive"
	"github.com/vitshield/vitshield/attack/campaign"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/outfile"
	"github.com/vitshield/vitshield/nn"
)

type attacked struct {
	campaign.Record
	answer string // the name of the adversarial label
}

const attackedHeader = "RESULT         LABEL  ANSWER NOW                       LINF        L2  OUT"

func (r attacked) row() string {
	outcome, remark := "failed", ""
	if r.AlreadyWrong {
		outcome = "already wrong"
	} else if r.Success {
		outcome = "fooled"
	}
	if r.Cosine != nil {
		remark = fmt.Sprintf("  (cosine %.3f)", *r.Cosine)
	} else if r.Evasion != nil && r.Success {
		remark = fmt.Sprintf("  (%s)", r.Evasion)
	}
	answer := fmt.Sprint(r.AdversarialLabel, " ", shortName(r.answer))
	return fmt.Sprintf("%-13s  %5d  %-28s  %3.0f/255  %8.3f  %s", outcome, r.Label, answer, 255*r.LInf, r.L2, plain(r.Out)+remark)
}

func (a *app) attackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attack --out DIR PATH...",
		Short: "Write adversarial images, with a labels.csv of the true labels",
		Long: `Write adversarial images, with a labels.csv of the true labels.

Success is judged on the written file. Without true labels, the model's own answer is the label.
The adaptive methods attack the guard too, and then count the tries that an image needs to get past it.
A flag that the method has no use for is an error. The methods, with their flags and defaults:

` + adaptive.Table().Help(),
		Example: `  vitshield attack --method pgd --eps 8/255 --out adversarial/ photos/
  vitshield attack --method adaptive --eps 2/255 --out evading/ photos/
  vitshield attack --method patch-fool --stop-early --out patched/ photo.jpg
  vitshield attack --method mifgsm --surrogate timm/resnet18.a1_in1k --out transferred/ photos/`,
		Args: needPaths,
	}
	a.guardFlags(cmd)
	flags := methodFlags(cmd, adaptive.Table(), attack.AtFile)
	tries := cmd.Flags().Int("tries", 100, "the most times that an adaptive image is sent to the guard")
	out := outFlag(cmd, "the `folder` to write, which must hold no other images; the same command resumes in it")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := errors.Join(campaign.Check(*out), outfile.CheckOutside(*out, paths)); err != nil {
			return fmt.Errorf("--out: %w", err)
		}
		if *tries < 1 {
			return errors.New("--tries must be 1 or more")
		}
		options, err := a.openAttack(cmd.Context(), flags)
		if err != nil {
			return err
		}
		options.Tries = *tries
		return a.runCampaign(cmd.Context(), *out, paths, options)
	}
	return cmd
}

// openAttack opens the model, or the whole guard, and builds the attack on it.
func (a *app) openAttack(ctx context.Context, flags *attackFlags) (o campaign.Options, err error) {
	choice, err := flags.choose()
	if err != nil {
		return o, err
	}
	for _, name := range []string{"tries", "preset", "patch-size", "calibration", "fpr", "mae", "saliency", "witness", "block", "block-at"} {
		if flags.cmd.Flags().Changed(name) && !choice.NeedsGuard() {
			return o, fmt.Errorf("%s has no use for --%s, since it attacks no guard", choice.Name, name)
		}
	}
	o = campaign.Options{At: flags.at, Seed: a.seed}
	if choice.NeedsGuard() {
		o.Guard, err = vitshield.Load(ctx, a.options)
		if err == nil {
			o.Model = o.Guard.Config().Model
		}
	} else {
		o.Model, err = vitshield.OpenModel(ctx, a.options)
	}
	if err != nil {
		return o, err
	}
	env := a.attackEnv(o.Model)
	env.Guard = o.Guard
	o.Attack, err = choice.Build(ctx, env)
	return o, err
}

func (a *app) runCampaign(ctx context.Context, out string, paths []string, o campaign.Options) error {
	info := o.Model.Info()
	walk := dataset.Options{Labels: true, Classes: info.Classes}
	if !slices.Contains(paths, "-") {
		walk := a.walkOptions(ctx, walk)
		walk.Skipped = nil // the second walk counts them
		unreadable, err := campaign.CheckInputs(ctx, o.Model, paths, walk, a.stages())
		if err != nil {
			return err
		}
		if unreadable != nil {
			a.fail(errors.Join(errors.New("these will be left out"), unreadable))
		}
	}
	c, err := campaign.Open(out, o)
	if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	if c.Kept > 0 {
		a.note("resuming: %d images are done already", c.Kept)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var broken error
	err = eachImage(ctx, a, paths, imageJob[attacked]{
		verb: "attacking", header: attackedHeader,
		walk: walk,
		answer: func(t *nn.Tape, s dataset.Sample, img image.Image) (attacked, error) {
			r, err := c.Attack(t, s, img)
			return attacked{r, info.ClassName(r.AdversarialLabel)}, err
		},
		finish: func(r *attacked) error {
			broken = c.Add(&r.Record)
			if broken != nil {
				stop()
			}
			return broken
		},
	})
	if c.Tally.Right+c.Tally.Wrong > 0 {
		a.note("%s", c.Tally.Summary(o.Tries))
	}
	return errors.Join(cmp.Or(broken, err), c.Close())
}
