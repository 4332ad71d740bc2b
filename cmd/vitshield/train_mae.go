package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/train"
)

type trainedMAE train.MAEReport

func (m trainedMAE) row() string {
	return wroteCheckpoint(m.Report) + fmt.Sprintf("the loss went from %.5f to %.5f", m.Before, m.Loss)
}

func (a *app) trainMAECommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mae --out DIR PATH...",
		Short: "Fine-tune a masked autoencoder, or train one from scratch",
		Long:  "Fine-tune a masked autoencoder on clean images, which need no labels, or train one of any size from scratch.",
		Example: `  vitshield train mae --share 20% --out my-mae/ photos/
  vitshield train mae --scratch --encoder 6,192,3 --decoder 2,128,4 --out small-mae/ photos/`,
		Args: needPaths,
	}
	t, flags, fresh := a.checkpointTraining(cmd, train.DefaultMAEOptions(false)), cmd.Flags(), train.DefaultMAEOptions(true)
	t.data.Labels = false
	flags.StringVar(&a.options.MAE, "mae", "", "hub name or local folder to start from (default "+vitshield.DefaultMAE+")")
	flags.Var(rateValue{&t.run.Options.MaskRatio}, "mask-ratio", "share of the patches that a mask hides (default 0.5)")
	scratch := flags.Bool("scratch", false, fmt.Sprintf("start from random weights; the defaults become --epochs %d and --lr %g", fresh.Epochs, fresh.Adam.Rate))
	cmd.MarkFlagsMutuallyExclusive("mae", "scratch")
	config := train.DefaultMAEConfig()
	sizes := maeSizeFlags(&config)
	flags.AddFlagSet(sizes)

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if flag := firstChanged(sizes); !*scratch && flag != "" {
			return fmt.Errorf("--%s is a setting of --scratch", flag)
		}
		if *scratch && !flags.Changed("epochs") {
			t.run.Options.Epochs = fresh.Epochs
		}
		if *scratch && !flags.Changed("lr") {
			t.run.Options.Adam.Rate = fresh.Adam.Rate
		}
		config.Preprocess.Height = config.Preprocess.Width
		ctx := cmd.Context()
		if err := t.gather(ctx, paths); err != nil {
			return err
		}
		start, err := t.firstMAE(ctx, *scratch, config)
		if err != nil {
			return err
		}
		report, err := t.run.MAE(ctx, start)
		return a.printUnless(err, trainedMAE(report))
	}
	return cmd
}

func maeSizeFlags(c *mae.Config) *pflag.FlagSet {
	flags := pflag.NewFlagSet("scratch", pflag.ContinueOnError)
	flags.IntVar(&c.Preprocess.Width, "image-size", c.Preprocess.Width, "scratch: the side of the model's input")
	flags.IntVar(&c.PatchSize, "patch-size", c.PatchSize, "scratch: the side of a patch")
	for name, s := range map[string]*mae.Stack{"encoder": &c.Encoder, "decoder": &c.Decoder} {
		flags.Func(name, fmt.Sprintf("scratch: the %s's `layers,width,heads` (default %d,%d,%d)", name, s.Layers, s.Width, s.Heads), func(text string) error {
			if _, err := fmt.Sscanf(strings.ReplaceAll(text, " ", "")+"\n", "%d,%d,%d\n", &s.Layers, &s.Width, &s.Heads); err != nil {
				return errors.New("give the layers, the width and the heads, such as 6,192,3")
			}
			s.Hidden = 4 * s.Width
			return nil
		})
	}
	return flags
}

func (t *training) firstMAE(ctx context.Context, scratch bool, c mae.Config) (*mae.Model, error) {
	exact := nn.LoadOptions{Precision: nn.F32}
	if scratch {
		return mae.New(ctx, c, mae.Init(c, t.run.Options.Seed), exact)
	}
	name := cmp.Or(t.options.MAE, vitshield.DefaultMAE)
	fsys, err := t.options.Hub.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	m, err := mae.Load(ctx, fsys, exact)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return m, nil
}
