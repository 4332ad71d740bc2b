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

type trainedMAE struct {
	trained
	Before float64 `json:"loss_before"`
	Loss   float64 `json:"loss"`
}

func (m trainedMAE) row() string {
	return m.trained.row() + fmt.Sprintf("the loss went from %.5f to %.5f", m.Before, m.Loss)
}

func (a *app) trainMAECommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mae --out DIR PATH...",
		Short: "Fine-tune a masked autoencoder, or train one from scratch",
		Long:  "Fine-tune a masked autoencoder on clean images, which need no labels, or train one of any size from scratch." + resumeHelp,
		Example: `  vitshield train mae --share 20% --out my-mae/ photos/
  vitshield train mae --scratch --encoder 6,192,3 --decoder 2,128,4 --out small-mae/ photos/`,
		Args: needPaths,
	}
	t, flags, fresh := a.training(cmd, train.DefaultMAEOptions(false), true), cmd.Flags(), train.DefaultMAEOptions(true)
	t.data.Labels = false
	flags.StringVar(&a.options.MAE, "mae", "", "hub name or local folder to start from (default "+vitshield.DefaultMAE+")")
	flags.Var(rateValue{&t.options.MaskRatio}, "mask-ratio", "share of the patches that a mask hides (default 0.5)")
	scratch := flags.Bool("scratch", false, fmt.Sprintf("start from random weights; the defaults become --epochs %d and --lr %g", fresh.Epochs, fresh.Adam.Rate))
	cmd.MarkFlagsMutuallyExclusive("mae", "scratch")
	config := train.DefaultMAEConfig()
	sizes := maeSizeFlags(&config)
	flags.AddFlagSet(sizes)

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if flag := firstChanged(sizes); !*scratch && flag != "" {
			return fmt.Errorf("--%s is a setting of --scratch", flag)
		} else if !*scratch {
			return t.mae(cmd.Context(), paths, nil)
		}
		if !flags.Changed("epochs") {
			t.options.Epochs = fresh.Epochs
		}
		if !flags.Changed("lr") {
			t.options.Adam.Rate = fresh.Adam.Rate
		}
		config.Preprocess.Height = config.Preprocess.Width
		return t.mae(cmd.Context(), paths, &config)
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

// mae trains a fresh model of the given settings, or with nil the one that --mae names.
func (t *training) mae(ctx context.Context, paths []string, fresh *mae.Config) error {
	d, err := t.gather(ctx, paths)
	if err != nil {
		return err
	}
	lossOf := func(m *mae.Model) (float64, error) {
		m, err := mae.New(ctx, m.Config(), m.Params(), nn.LoadOptions{Precision: t.options.Precision})
		if err != nil {
			return 0, err
		}
		return train.Loss(ctx, m, d.Test, t.options.MaskRatio, t.show)
	}
	var m *mae.Model
	result := trainedMAE{trained: t.summary(d)}
	_, err = t.save(func(dir string) error {
		start, err := t.firstMAE(ctx, fresh)
		if err == nil {
			result.Before, err = lossOf(start)
		}
		if err == nil {
			m, err = train.MAE(ctx, start, d, t.options)
		}
		if err != nil {
			return err
		}
		return m.Save(dir)
	})
	if err != nil {
		return err
	}
	if result.Loss, err = lossOf(m); err != nil {
		return fmt.Errorf("%s is written, but testing it failed: %w", *t.out, err)
	}
	return t.print(result)
}

func (t *training) firstMAE(ctx context.Context, fresh *mae.Config) (*mae.Model, error) {
	exact := nn.LoadOptions{Precision: nn.F32}
	if fresh != nil {
		return mae.New(ctx, *fresh, mae.Init(*fresh, t.options.Seed), exact)
	}
	name := cmp.Or(t.app.options.MAE, vitshield.DefaultMAE)
	fsys, err := t.app.options.Hub.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	m, err := mae.Load(ctx, fsys, exact)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return m, nil
}
