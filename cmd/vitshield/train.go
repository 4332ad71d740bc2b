package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/train"
)

func (a *app) trainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "train",
		Short: "Adapt a classifier or an MAE to your own images",
		Long: `Adapt a classifier or an MAE to your own images.

The result is a checkpoint folder that --model or --mae opens, as does transformers or timm. It is judged on images that training
didn't see: those of --test, or the data set's own test part, or else a share that is set aside. The seed is 0 unless --seed is given.`,
		Example: `  vitshield train head --model google/vit-base-patch16-224-in21k --out my-model/ photos-by-class/
  vitshield classify --model my-model/ photo.jpg`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.trainHeadCommand(), a.trainClassifierCommand(), a.trainMAECommand(), a.trainTRCommand())
	return cmd
}

const resumeHelp = `

Progress is kept in DIR.state, every five minutes and on Ctrl-C. The same command then goes on from there, to the same result.`

// A training is the flags and the steps that the commands which write a checkpoint share.
type training struct {
	*app
	out     *string
	data    train.DataOptions
	options train.Options
	// resumable keeps a state file beside the output.
	resumable bool

	stage string
	bar   progress
}

func (a *app) training(cmd *cobra.Command, o train.Options, resumable bool) *training {
	t := &training{app: a, data: train.DefaultDataOptions(), options: o, resumable: resumable}
	t.out = outFlag(cmd, "the checkpoint `folder` to write, which must be new or empty")
	flags, fit := cmd.Flags(), &t.options
	flags.StringArrayVar(&t.data.Test, "test", nil, "a `path` of images to judge the result on (default the data set's test part, if it has one)")
	flags.Var(rateValue{&t.data.Holdout}, "holdout", "share of the images to set aside if there is no test part (default 10%)")
	flags.Var(rateValue{&t.data.Share}, "share", "train on this share of the images, as 0.2 or 20% (default all)")
	flags.IntVar(&fit.Epochs, "epochs", fit.Epochs, "passes over the images")
	flags.IntVar(&fit.Batch, "batch", fit.Batch, "images in a step")
	flags.Float32Var(&fit.Adam.Rate, "lr", fit.Adam.Rate, "peak learning rate")
	flags.Float32Var(&fit.Adam.Decay, "weight-decay", fit.Adam.Decay, "AdamW's weight decay")
	flags.Float64Var(&fit.Warmup, "warmup", fit.Warmup, "share of the steps over which the rate rises; it then falls along a cosine")
	if resumable {
		flags.IntVar(&fit.Chunk, "chunk", fit.Chunk, "images in memory at once; a larger batch adds up their gradients")
	}
	flags.TextVar(&fit.Precision, "precision", nn.Auto, "of the arithmetic: `auto`, f32 or bf16; the saved weights are always f32")
	complete(cmd, "precision", "auto", "f32", "bf16")
	return t
}

// gather checks the settings and lists the images.
func (t *training) gather(ctx context.Context, paths []string) (train.Data, error) {
	if err := t.options.Validate(); err != nil {
		return train.Data{}, err
	}
	if t.seed != nil {
		t.options.Seed = *t.seed
	}
	t.data.Options = t.walkOptions(ctx, t.data.Options)
	d, err := train.Gather(paths, t.data)
	if err == nil {
		t.note("training on %d images; %s", len(d.Train), testImages(d))
	}
	return d, err
}

func testImages(d train.Data) string {
	if d.SetAside {
		return fmt.Sprintf("%d are set aside for testing", len(d.Test))
	}
	return fmt.Sprintf("%d others are for testing", len(d.Test))
}

// save fills the output folder, which is checked before fill starts its long work, and returns its absolute path.
func (t *training) save(fill func(dir string) error) (string, error) {
	out, err := filepath.Abs(*t.out)
	if err != nil {
		return "", err
	}
	t.options.Pass, t.options.Progress = t.show, t.stepReporter()
	if !t.resumable {
		return out, atomicfile.WriteDir(out, fill)
	}
	state := out + ".state"
	t.options.State = state
	if _, err := os.Stat(state); err == nil {
		t.note("resuming from %s", plain(state))
	}
	if err := atomicfile.WriteDir(out, fill); err != nil {
		if _, statErr := os.Stat(state); statErr == nil && errors.Is(err, context.Canceled) {
			t.note("\nthe same command goes on from %s", plain(state))
		}
		return "", err
	}
	if err := os.Remove(state); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return out, nil
}

// show moves the bar of a stage.
func (t *training) show(stage string, done, total int) {
	if stage != t.stage {
		t.stage, t.bar = stage, t.progress(stage, int64(total))
	}
	if t.bar.set(int64(done)); done == total {
		t.stage = ""
	}
}

// stepReporter returns a callback that moves the bar, and notes the mean loss ten times in a run.
func (t *training) stepReporter() func(nn.Progress) {
	sum, count := 0.0, 0.0
	return func(p nn.Progress) {
		t.show("training", p.Step, p.Steps)
		sum, count = sum+p.Loss, count+1
		if p.Step%((p.Steps+9)/10) == 0 || p.Step == p.Steps {
			t.bar.clear()
			t.note("step %d of %d: loss %.4f", p.Step, p.Steps, sum/count)
			sum, count = 0, 0
		}
	}
}

// trained is what every training command reports.
type trained struct {
	Out        string `json:"out"`
	Images     int    `json:"images"`
	TestImages int    `json:"test_images"`
	SetAside   bool   `json:"set_aside"`
}

func (t *training) summary(d train.Data) trained {
	return trained{*t.out, len(d.Train), len(d.Test), d.SetAside}
}

func (t trained) row() string {
	return fmt.Sprintf("wrote %s from %d images; on %d that it didn't see, ", plain(t.Out), t.Images, t.TestImages)
}
