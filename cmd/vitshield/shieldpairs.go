package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/par"
	"github.com/vitshield/vitshield/neuroshield"
	"github.com/vitshield/vitshield/nn"
)

// A pairSource is the flags that say where pairs come from, and, once it is open, the model and the images.
type pairSource struct {
	app         *app
	choice      *attackFlags
	chosen      *attack.Choice
	attackOnly  *pflag.FlagSet // the flags that --adversarial leaves no use for
	adversarial []string
	pairs, held int

	model            nn.Model
	method           attack.Attack // nil if the user has the pairs
	fitting, heldOut []twin
}

const pairsHelp = `Pairs are made from the clean images under PATH, by default with PGD at 1/255 on the model's input. With --adversarial they
are read instead: each clean image needs an attacked one of the same name, whatever its extension, as attack writes them.
Of more images than are needed, a fixed sample is taken, which --seed changes.`

// pairFlags adds the model's flags, the attack's, --adversarial and --pairs, and --hold-out unless held is zero.
func (a *app) pairFlags(cmd *cobra.Command, held int) *pairSource {
	flags := cmd.Flags()
	p := &pairSource{app: a, choice: methodFlags(cmd, attack.Table(), attack.AtInput), attackOnly: pflag.NewFlagSet("attack", pflag.ContinueOnError)}
	p.attackOnly.AddFlagSet(flags)
	p.choice.linf = "1/255"
	flags.Lookup("eps").Usage = "`budget` in pixel units (default 1/255 in linf, else the method's own)"
	a.modelFlags(cmd)
	flags.StringArrayVar(&p.adversarial, "adversarial", nil, "a `path` with the attacked images, in place of an attack; may be repeated")
	flags.IntVar(&p.pairs, "pairs", 50, "the most pairs to use")
	if held > 0 {
		flags.IntVar(&p.held, "hold-out", held, "the most pairs to keep apart, for measuring accuracy")
	}
	return p
}

// open checks the flags, opens the model and lists the images. validate can refuse the model before the images are listed.
func (p *pairSource) open(ctx context.Context, paths []string, validate func(nn.Info) error) (err error) {
	if err := p.parse(); err != nil {
		return err
	}
	if p.model, err = vitshield.OpenModel(ctx, p.app.options); err != nil {
		return err
	}
	if err := validate(p.model.Info()); err != nil {
		return err
	}
	if len(p.adversarial) == 0 {
		if p.method, err = p.chosen.Build(ctx, p.app.attackEnv(p.model)); err != nil {
			return err
		}
	}
	twins, err := p.list(ctx, paths)
	if err != nil {
		return err
	}
	return p.split(twins)
}

func (p *pairSource) parse() (err error) {
	if p.pairs < 1 || p.held < 0 {
		return errors.New("--pairs must be 1 or more, and --hold-out 0 or more")
	}
	if flag := firstChanged(p.attackOnly); flag != "" && len(p.adversarial) > 0 {
		return fmt.Errorf("--%s is for making pairs, and --adversarial gives them ready made", flag)
	}
	p.chosen, err = p.choice.choose()
	return err
}

func (p *pairSource) list(ctx context.Context, paths []string) ([]twin, error) {
	clean, err := p.app.listSamples(ctx, paths, dataset.Options{Labels: true, Classes: p.model.Info().Classes})
	if err != nil {
		return nil, err
	}
	twins := make([]twin, len(clean))
	for i, s := range clean {
		twins[i].clean = s
	}
	if p.method != nil {
		return twins, nil
	}
	adversarial, err := p.app.listSamples(ctx, p.adversarial, dataset.Options{})
	if err != nil {
		return nil, err
	}
	return twins, matchTwins(twins, adversarial)
}

// split shuffles, since name order is often class order, and shares out too few images in proportion.
func (p *pairSource) split(twins []twin) error {
	keys := make(map[string]nn.Seed, len(twins))
	for _, t := range twins {
		keys[t.clean.Name] = nn.SeedFor(p.app.seedOrZero(), "sample of "+t.clean.Name)
	}
	slices.SortStableFunc(twins, func(a, b twin) int {
		x, y := keys[a.clean.Name], keys[b.clean.Name]
		return bytes.Compare(x[:], y[:])
	})
	held := p.held
	if share := float64(len(twins)) / (float64(p.pairs) + float64(held)); share < 1 && held > 0 {
		held = max(1, int(share*float64(held)))
	}
	if held >= len(twins) {
		return errors.New("one image is too few to both fit and measure on: give about 75")
	}
	twins, p.heldOut = twins[:len(twins)-held], twins[len(twins)-held:]
	p.fitting = twins[:min(len(twins), p.pairs)]
	return nil
}

// stream makes or reads the pairs on every core, in order, under a progress bar.
func (p *pairSource) stream(ctx context.Context, verb string, twins []twin) iter.Seq2[neuroshield.Pair, error] {
	type outcome struct {
		pair neuroshield.Pair
		err  error
	}
	return func(yield func(neuroshield.Pair, error) bool) {
		p.app.note("%s %d pairs", verb, len(twins))
		bar, tapes := p.app.progress("", int64(len(twins))), newTapes()
		defer bar.clear()
		tapes = tapes[:min(len(tapes), maxAttacksAtOnce)]
		for o := range par.Ordered(len(tapes), infallible(twins), func(worker int, t twin, _ error) outcome {
			pair, err := p.pairOf(p.app.resetTape(ctx, &tapes[worker], t.clean.Name), t)
			pair.Name = t.clean.Path
			return outcome{pair, err}
		}) {
			if !yield(o.pair, o.err) {
				return
			}
			bar.step()
		}
	}
}

// Each attack holds a whole pass for its gradient, and its ops use the cores that are left.
const maxAttacksAtOnce = 4

func infallible[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

func (p *pairSource) pairOf(t *nn.Tape, images twin) (pair neuroshield.Pair, err error) {
	pair.Label = images.clean.Label
	if pair.Clean, err = images.clean.Open(); err != nil {
		return pair, err
	}
	if p.method == nil {
		pair.Adversarial, err = images.adversarial.Open()
		return pair, err
	}
	if pair, err = neuroshield.MakePair(t, p.method, p.model, pair.Clean, pair.Label, p.choice.at); err != nil {
		return pair, fmt.Errorf("%s: %w", images.clean.Path, err)
	}
	return pair, nil
}
