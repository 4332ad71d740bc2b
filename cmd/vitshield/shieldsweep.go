package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/shieldreport"
	"github.com/vitshield/vitshield/neuroshield"
)

type swept struct {
	neuroshield.Trial
	Best bool `json:"best"`
}

const sweptHeader = "ABLATION  LAYERS  PAIRS     P%  ALPHA   CLEAN  ATTACKED"

func (s swept) row() string {
	setting, mark := "", ""
	if s.Shield != nil {
		setting = fmt.Sprintf("%6s  %5d  %5g  %5g", fmt.Sprint(slices.Min(s.Layers), "-", slices.Max(s.Layers)), s.Pairs, s.Percent, s.Alpha)
	}
	if s.Best {
		mark = "  best"
	}
	return fmt.Sprintf("%-8s  %27s  %5.1f%%    %5.1f%%%s", s.Ablation, setting, s.Accuracy.Clean, s.Accuracy.Attacked, mark)
}

func (a *app) shieldSweepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sweep --out DIR PATH...",
		Short: "Try layers, numbers of pairs, p and α, and keep the best shield",
		Long: `Try layers, numbers of pairs, p and α, and keep the best shield: the most accurate under attack of those that lose at most
--max-loss points on clean images. Each setting costs two passes for each held-out pair. The best of many flatters itself, so
measure it again on other images, with shield compare.

` + pairsHelp,
		Example: `  vitshield shield sweep --out sweep/ clean-photos/
  vitshield shield sweep --rule attribution --percents 1,2,4 --alphas 0.1 --max-loss 2.5 --out sweep/ clean-photos/`,
		Args: needPaths,
	}
	source, options, flags := a.pairFlags(cmd, 40), neuroshield.DefaultSweepOptions(), cmd.Flags()
	options.Base.Rule = neuroshield.Union
	shieldFlags(cmd, &options.Base)
	flags.IntSliceVar(&options.Depths, "depths", options.Depths, "a `list` of how many layers to shield, from the front and from the back")
	flags.IntSliceVar(&options.Pairs, "pair-counts", options.Pairs, "a `list` of numbers of pairs to try, beside all")
	flags.Float64SliceVar(&options.Percents, "percents", options.Percents, "a `list` of values of p to try, beside --percent")
	flags.Float32SliceVar(&options.Alphas, "alphas", options.Alphas, "a `list` of values of α to try, beside --alpha")
	flags.Lookup("percents").DefValue, flags.Lookup("alphas").DefValue = listOf(options.Percents), listOf(options.Alphas)
	flags.Float64Var(&options.MaxLoss, "max-loss", options.MaxLoss, "`points` of clean accuracy that the best shield may lose")
	out := outFlag(cmd, "the new or empty `folder` to write")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if source.HoldOut == 0 {
			return errors.New("--hold-out 0 leaves nothing to compare the settings on")
		}
		ctx := cmd.Context()
		if err := atomicfile.CheckDir(*out); err != nil {
			return err
		}
		if err := source.open(ctx, paths, *out, options.Validate); err != nil {
			return err
		}
		r, err := neuroshield.Sweep(ctx, source.model, source.fitting.All, source.heldOut.All, options)
		if err != nil {
			return err
		}
		if err := source.finish(shieldreport.Sweep(*out, r)); err != nil {
			return err
		}
		return a.printSweep(r, *out, options.MaxLoss)
	}
	return cmd
}

func (a *app) printSweep(r *neuroshield.SweepResult, out string, maxLoss float64) error {
	rows := []result{swept{Trial: neuroshield.Trial{Ablation: "none", Accuracy: r.Bare}}}
	for i, trial := range r.Trials {
		rows = append(rows, swept{trial, r.Best == &r.Trials[i]})
	}
	if err := a.printTable(sweptHeader, rows...); err != nil {
		return err
	}
	if b := r.Best; b == nil {
		a.note("wrote %s; no setting helps under attack for a loss of at most %g points, so there is no best shield", plain(out), maxLoss)
	} else {
		a.note("best for a loss of at most %g points: layers %d to %d, %d pairs, p = %g%%, α = %g; wrote %s",
			maxLoss, slices.Min(b.Layers), slices.Max(b.Layers), b.Pairs, b.Percent, b.Alpha, plain(filepath.Join(out, shieldreport.BestShield)))
	}
	return nil
}

// listOf shows a flag's default as it would be typed: pflag pads a list of floats with zeros.
func listOf[T any](values []T) string { return strings.ReplaceAll(fmt.Sprint(values), " ", ",") }
