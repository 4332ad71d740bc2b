package main

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// An attackChoice is the flags that choose an attack. Call parse, and then build once the model is open.
type attackChoice struct {
	app *app
	cmd *cobra.Command

	method   string
	at       attack.At
	settings attack.Settings
	// methods lists the choices, and takes the flags of one that attack.ByName doesn't know, if it was chosen.
	methods, takes []string

	place, eps, step, norm          string
	surrogate, modules, targetImage string
	target                          int
	confidence                      float32
	stopEarly                       bool
}

// attackFlags adds --method, --at and a flag for each of attack.Settings. The caller builds any further methods itself.
func (a *app) attackFlags(cmd *cobra.Command, further ...string) *attackChoice {
	c, flags := &attackChoice{app: a, cmd: cmd, methods: append(attack.Names(), further...)}, cmd.Flags()
	s := &c.settings
	flags.StringVar(&c.method, "method", "pgd", strings.Join(c.methods, ", "))
	flags.StringVar(&c.place, "at", "file", "`file`: change the file's own pixels, through the resize; input: change what the model sees")
	flags.StringVar(&c.eps, "eps", "", "`budget` in pixel units, as 8/255 or 0.03 (default the method's own)")
	flags.StringVar(&c.norm, "norm", "", "the budget's norm, `linf` or l2 (default linf)")
	flags.IntVar(&s.Steps, "steps", 0, "iterations, or square's queries (default the method's own)")
	flags.StringVar(&c.step, "step", "", "the `length` of a step, or the optimiser's rate (default the method's own)")
	flags.BoolVar(&s.RandomStart, "random-start", false, "start from a random point within the budget")
	flags.BoolVar(&c.stopEarly, "stop-early", false, "stop apgd or a patch attack at its first success; cw and adaptive stop early unless this is =false")
	flags.IntVar(&c.target, "target", 0, "aim for the `class` with this index (default any wrong one)")
	flags.StringVar(&s.Loss, "loss", "", "apgd's loss, `ce` or dlr (default ce)")
	flags.Float32Var(&c.confidence, "confidence", 0, "how far a wrong logit must lead, for cw")
	flags.IntVar(&s.Patches, "patches", 0, "patches that a patch attack replaces (default 4)")
	flags.StringVar(&s.Optimizer, "optimizer", "", "igo's optimiser, `plain` or adam (default plain)")
	flags.StringVar(&c.targetImage, "target-image", "", "an image for igo to imitate, or a `path` to pick from (default built-in photos)")
	flags.StringVar(&c.surrogate, "surrogate", "", "attack this `model` instead, and transfer (default the paper's for sgm, se and tr)")
	flags.StringVar(&c.modules, "modules", "", "the `file` from train tr, which tr needs")
	complete(cmd, "method", c.methods...)
	complete(cmd, "at", "file", "input")
	complete(cmd, "norm", "linf", "l2")
	return c
}

// parse reads the flags, and refuses what it can before any model is downloaded. It is given the flags of further methods.
func (c *attackChoice) parse(further ...string) (err error) {
	c.method = strings.ToLower(c.method)
	if err := c.checkApplicable(further); err != nil {
		return err
	}
	s, changed, norm := &c.settings, c.cmd.Flags().Changed, attack.LInf
	if c.at, err = attack.ParseAt(c.place); err != nil {
		return fmt.Errorf("--at: %w", err)
	}
	if changed("norm") {
		if norm, err = attack.ParseNorm(c.norm); err != nil {
			return fmt.Errorf("--norm: %w", err)
		}
		s.Norm = &norm
	}
	if changed("eps") {
		if s.Eps, err = attack.ParseBudget(c.eps, norm); err == nil {
			err = attack.Goal{Eps: s.Eps, Norm: norm}.Storable()
		}
		if err != nil {
			return fmt.Errorf("--eps: %w", err)
		}
	}
	if changed("step") {
		if s.Step, err = attack.ParseBudget(c.step, norm); err != nil {
			return fmt.Errorf("--step: %w", err)
		}
	}
	if changed("target") {
		s.Target = &c.target
	}
	if changed("stop-early") {
		s.StopEarly = &c.stopEarly
	}
	if changed("confidence") {
		s.Confidence = &c.confidence
	}
	switch {
	case changed("steps") && s.Steps < 1, changed("patches") && s.Patches < 1:
		return errors.New("--steps and --patches must be 1 or more")
	case c.method == "tr" && c.modules == "":
		return errors.New("tr needs modules that were trained for its surrogate. Train them:\n" +
			"  vitshield train tr --out modules.safetensors TRAINING_IMAGES/\nand then add --modules modules.safetensors")
	}
	return nil
}

// checkApplicable refuses a flag that only other methods have.
func (c *attackChoice) checkApplicable(all []string) error {
	if !slices.Contains(c.methods, c.method) {
		return fmt.Errorf("--method: unknown attack %q: use one of %s", c.method, strings.Join(c.methods, ", "))
	}
	own := c.takes
	for _, method := range attack.Names() {
		names, _ := attack.SettingsOf(method)
		if all = append(all, names...); method == c.method {
			own = names
		}
	}
	for _, name := range all {
		if c.cmd.Flags().Changed(name) && !slices.Contains(own, name) {
			return fmt.Errorf("%s has no use for --%s: it takes --%s", c.method, name, strings.Join(own, ", --"))
		}
	}
	return nil
}

// build opens whatever else the attack needs, and returns it.
func (c *attackChoice) build(ctx context.Context, model nn.Model) (_ attack.Attack, err error) {
	s, classes := c.settings, len(model.Info().Classes)
	if classes == 0 {
		return nil, nn.ErrHeadless
	}
	if s.Target != nil && (*s.Target < 0 || *s.Target >= classes) {
		return nil, fmt.Errorf("--target %d: the model's classes are 0 to %d", *s.Target, classes-1)
	}
	if name := cmp.Or(c.surrogate, attack.DefaultSurrogate(c.method)); name != "" {
		if s.Surrogate, err = c.app.openSurrogate(ctx, name); err != nil {
			return nil, err
		}
		if err := attack.CheckSurrogate(model, s.Surrogate); err != nil {
			return nil, fmt.Errorf("--surrogate %s: %w", name, err)
		}
	}
	if c.modules != "" {
		if s.Refiner, err = attack.LoadRefiner(ctx, os.DirFS(filepath.Dir(c.modules)), filepath.Base(c.modules), s.Surrogate); err != nil {
			return nil, fmt.Errorf("--modules: %w", err)
		}
	}
	if c.method == "igo" {
		if s.TargetImages, err = targetImages(c.targetImage); err != nil {
			return nil, fmt.Errorf("--target-image: %w", err)
		}
	}
	return attack.ByName(c.method, s)
}

func (a *app) openSurrogate(ctx context.Context, name string) (nn.Model, error) {
	return vitshield.OpenModel(ctx, vitshield.Options{Model: name, Precision: a.options.Precision, Hub: a.options.Hub})
}

// builtInTargets holds three CC0 photographs, from Pixabay (the zebra) and Pexels.
//
//go:embed attacktargets/*.jpg
var builtInTargets embed.FS

// targetImages returns the images under a path, or the built-in ones for none.
func targetImages(path string) (images []func() (image.Image, error), err error) {
	if path != "" {
		samples, _, err := dataset.List([]string{path}, dataset.Options{})
		for _, s := range samples {
			images = append(images, s.Open)
		}
		return images, err
	}
	names, err := fs.Glob(builtInTargets, "*/*")
	for _, name := range names {
		images = append(images, func() (image.Image, error) {
			data, _ := builtInTargets.ReadFile(name) // Glob has just found it
			return pixels.Decode(bytes.NewReader(data))
		})
	}
	return images, err
}
