package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// Exit statuses. A higher one outranks a lower.
const (
	statusFlagged = 1
	statusError   = 2
)

// An app is one run of the command: its streams, the flags that commands share, and its exit status so far.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	options vitshield.Options
	decoder pixels.Decoder
	memory  uint32 // for images, in MiB
	seed    *uint64
	threads int
	json    bool

	skipped atomic.Int64 // files that were no images
	status  int
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if n := a.skipped.Load(); n > 0 {
		a.note("files skipped as not images: %d", n)
	}
	if err != nil {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		a.fail(err)
		return statusError
	}
	return a.status
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "vitshield",
		Short: "Protect a Vision Transformer from adversarial images",
		Long: `Protect a Vision Transformer from adversarial images.

A PATH is an image, a folder (searched in depth), a zip archive, a CIFAR file, or - for one path a line on standard input.
Exit status: 0; 1 when check flagged an image; 2 on any error.`,
		Example: `  vitshield demo
  vitshield check photo.jpg`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if a.threads < 0 {
				return fmt.Errorf("--threads %d: give a positive number", a.threads)
			}
			if a.threads > 0 {
				runtime.GOMAXPROCS(min(a.threads, runtime.NumCPU()))
			}
			a.options.Hub = a.hub()
			a.decoder.Budget = pixels.NewBudget(int64(a.memory) << 20)
			if a.decoder.MaxPixels == 0 { // which Go callers use for the default
				return errors.New("--max-pixels 0: give a positive number")
			}
			return a.decoder.Validate()
		},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
	})
	flags := root.PersistentFlags()
	flags.IntVar(&a.threads, "threads", 0, "threads to use (default all cores)")
	flags.IntVar(&a.decoder.MaxPixels, "max-pixels", pixels.MaxPixels, "refuse an image with more pixels than this")
	flags.Uint32Var(&a.memory, "max-memory", pixels.DefaultBudget>>20, "`MiB` that the images being read may take together")
	flags.BoolVar(&a.json, "json", false, "print one JSON object a line")
	flags.Var(seedValue{&a.seed}, "seed", "make the random draws repeatable (default secret and fresh for each image)")
	root.AddCommand(
		a.checkCommand(),
		a.demoCommand(),
		a.classifyCommand(),
		a.calibrateCommand(),
		a.hardenCommand(),
		a.attackCommand(),
		a.explainCommand(),
		a.packCommand(),
		a.evalCommand(),
		a.shieldCommand(),
		a.trainCommand(),
	)
	return root
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

// seedFor returns an image's seed, or nil for secret draws.
func (a *app) seedFor(name string) *nn.Seed {
	if a.seed == nil {
		return nil
	}
	return new(nn.SeedFor(*a.seed, name))
}
