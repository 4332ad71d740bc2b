package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/neuroshield"
	"github.com/vitshield/vitshield/nn"
)

// A pairSource is the flags that say where pairs come from, and, once it is open, the model and the pairs.
type pairSource struct {
	neuroshield.Source
	app         *app
	choice      *attackFlags
	attackOnly  *pflag.FlagSet // the flags that --adversarial leaves no use for
	adversarial []string

	model            nn.Model
	fitting, heldOut neuroshield.Set
}

const pairsHelp = `Pairs are made from the clean images under PATH, by default with PGD at 1/255 on the model's input. With --adversarial they
are read instead: each clean image needs an attacked one of the same name, whatever its extension, as attack writes them.
Of more images than are needed, a fixed sample is taken, which --seed changes. After Ctrl-C or a kill, the same
command goes on from the work that it kept in OUT.work.`

// pairFlags adds the model's flags, the attack's, --adversarial and --pairs, and --hold-out unless held is zero.
func (a *app) pairFlags(cmd *cobra.Command, held int) *pairSource {
	flags := cmd.Flags()
	p := &pairSource{app: a, choice: methodFlags(cmd, attack.Table(), attack.AtInput)}
	p.attackOnly = pflag.NewFlagSet("attack", pflag.ContinueOnError)
	p.attackOnly.AddFlagSet(flags)
	p.choice.linf = "1/255"
	flags.Lookup("eps").Usage = "`budget` in pixel units (default 1/255 in linf, else the method's own)"
	a.modelFlags(cmd)
	flags.StringArrayVar(&p.adversarial, "adversarial", nil, "a `path` with the attacked images, in place of an attack; may be repeated")
	flags.IntVar(&p.Pairs, "pairs", 50, "the most pairs to use")
	if held > 0 {
		flags.IntVar(&p.HoldOut, "hold-out", held, "the most pairs to keep apart, for measuring accuracy")
	}
	return p
}

// open checks the flags, opens the model and lists the images. validate can refuse the model before the images are listed.
func (p *pairSource) open(ctx context.Context, paths []string, out string, validate func(nn.Info) error) error {
	if p.Pairs < 1 || p.HoldOut < 0 {
		return errors.New("--pairs must be 1 or more, and --hold-out 0 or more")
	}
	if flag := firstChanged(p.attackOnly); flag != "" && p.adversarial != nil {
		return fmt.Errorf("--%s is for making pairs, and --adversarial gives them ready made", flag)
	}
	chosen, err := p.choice.choose()
	if err != nil {
		return err
	}
	if p.model, err = vitshield.OpenModel(ctx, p.app.options); err != nil {
		return err
	}
	if err := validate(p.model.Info()); err != nil {
		return err
	}
	if p.adversarial == nil {
		p.Attack, err = chosen.Build(ctx, p.app.attackEnv(p.model))
	} else {
		p.Attacked, _, err = dataset.List(p.adversarial, p.app.walkOptions(ctx, dataset.Options{}))
	}
	if err != nil {
		return err
	}
	labelled := dataset.Options{Labels: true, Classes: p.model.Info().Classes}
	clean, _, err := dataset.List(paths, p.app.walkOptions(ctx, labelled))
	if err != nil {
		return err
	}
	p.At, p.Seed, p.Progress = p.choice.at, p.app.seed, p.app.stages()
	p.Work = p.app.resume(work.Beside(out))
	p.fitting, p.heldOut, err = p.Split(ctx, p.model, clean)
	return err
}

// finish removes the work that was kept, unless writing the output failed.
func (p *pairSource) finish(writing error) error {
	if writing == nil {
		work.Folder(p.Work).Remove()
	}
	return writing
}
