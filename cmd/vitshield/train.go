package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/stat"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/train"
)

func (a *app) trainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "train",
		Short: "Adapt a classifier or an MAE to your own images",
		Long: `Adapt a classifier or an MAE to your own images.

The result is a checkpoint folder that --model or --mae opens, as does transformers or timm. It is judged on images that
training didn't see: those of --test, or the data set's own test part, or else a share that is set aside. The seed is 0
unless --seed is given. After Ctrl-C or a kill, the same command goes on from where it was, to the same result.`,
		Example: `  vitshield train head --model google/vit-base-patch16-224-in21k --out my-model/ photos-by-class/
  vitshield classify --model my-model/ photo.jpg`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.trainHeadCommand(), a.trainClassifierCommand(), a.trainMAECommand(), a.trainTRCommand())
	return cmd
}

// A training is the flags that the train commands share.
type training struct {
	*app
	out  *string
	data train.DataOptions
	run  train.Run
}

// training adds the flags that every train command has.
func (a *app) training(cmd *cobra.Command, o train.Options, outUsage string) *training {
	t := &training{a, outFlag(cmd, outUsage), train.DefaultDataOptions(), train.Run{Options: o}}
	flags, fit := cmd.Flags(), &t.run.Options
	flags.IntVar(&fit.Epochs, "epochs", fit.Epochs, "passes over the images")
	flags.IntVar(&fit.Batch, "batch", fit.Batch, "images in a step")
	flags.Float32Var(&fit.Adam.Rate, "lr", fit.Adam.Rate, "peak learning rate")
	flags.TextVar(&fit.Precision, "precision", nn.Auto, "of the arithmetic: `auto`, f32 or bf16; saved weights are f32")
	flags.DurationVar(&fit.SaveEvery, "save-every", fit.SaveEvery, "how often to keep the progress, in OUT.state")
	complete(cmd, "precision", "auto", "f32", "bf16")
	return t
}

// checkpointTraining adds the flags of a command that writes and tests a checkpoint.
func (a *app) checkpointTraining(cmd *cobra.Command, o train.Options) *training {
	t := a.training(cmd, o, "the checkpoint `folder` to write, which must be new or empty")
	flags, fit := cmd.Flags(), &t.run.Options
	flags.StringArrayVar(&t.data.Test, "test", nil, "a `path` of images to judge the result on (default the test part)")
	flags.Var(rateValue{&t.data.Holdout}, "holdout", "share to set aside if there is no test part (default 10%)")
	flags.Var(rateValue{&t.data.Share}, "share", "train on this share of the images, as 0.2 or 20% (default all)")
	flags.BoolVar(&t.data.NoCopies, "no-copies", false, "vouch that images which look alike are different pictures")
	flags.Float32Var(&fit.Adam.Decay, "weight-decay", fit.Adam.Decay, "AdamW's weight decay")
	flags.Float64Var(&fit.Warmup, "warmup", fit.Warmup, "share of the steps over which the rate rises, before it falls")
	flags.IntVar(&fit.Chunk, "chunk", fit.Chunk, "images in memory at once; a larger batch adds up their gradients")
	return t
}

// prepare completes the run but for its images, and checks its settings.
func (t *training) prepare(ctx context.Context) error {
	t.run.Out = *t.out
	t.data.Options = t.walkOptions(ctx, t.data.Options)
	o := &t.run.Options
	o.Seed = t.seedOrZero()
	o.Pass = t.stages()
	o.Progress = t.stepReporter(o.Pass)
	t.data.Pass = o.Pass
	if t.run.Started() {
		t.note("resuming an earlier run")
	}
	return o.Validate()
}

// gather is prepare, and then lists the images.
func (t *training) gather(ctx context.Context, paths []string) (err error) {
	if err := cmp.Or(t.prepare(ctx), atomicfile.CheckDir(*t.out)); err != nil {
		return err
	}
	t.run.Data, err = train.Gather(paths, t.data)
	if copies := t.run.Data.Copies; copies > 0 {
		t.note("%d images are left out as copies of test images; if they only look alike, add --no-copies", copies)
	}
	if err != nil {
		return err
	}
	d, test := t.run.Data, "others are"
	if d.SetAside {
		test = "are set aside"
	}
	t.note("training on %d images; %d %s for testing", len(d.Train), len(d.Test), test)
	return nil
}

// stepReporter returns a callback that shows the progress, and notes the mean loss ten times in a run.
func (a *app) stepReporter(show train.Pass) func(nn.Progress) {
	var losses []float64
	return func(p nn.Progress) {
		show("training", p.Step, p.Steps)
		losses = append(losses, p.Loss)
		if p.Step%((p.Steps+9)/10) == 0 || p.Step == p.Steps {
			a.note("step %d of %d: loss %.4f", p.Step, p.Steps, stat.Mean(losses, nil))
			losses = nil
		}
	}
}

func wroteCheckpoint(r train.Report) string {
	return fmt.Sprintf("wrote %s from %d images; on %d that it didn't see, ", plain(r.Out), r.Images, r.TestImages)
}
