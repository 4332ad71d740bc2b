package main

import (
	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/shieldreport"
	"github.com/vitshield/vitshield/neuroshield"
)

func (a *app) shieldAnalyzeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "analyze --out DIR PATH...",
		Short: "Trace an attack through the layers, as plots and CSV files",
		Long: `Trace an attack through the layers, as plots and CSV files: how far it moves the class token (cls) and the patch tokens
(tokens), and how many important neurons are its own (neurons). With --method igo, cls also follows the imitated image.

` + pairsHelp,
		Example: `  vitshield shield analyze --pairs 20 --out analysis/ clean-photos/
  vitshield shield analyze --method igo --optimizer adam --steps 50 --pairs 10 --out analysis/ clean-photos/`,
		Args: needPaths,
	}
	source, options := a.pairFlags(cmd, 0), neuroshield.DefaultAnalyzeOptions()
	cmd.Flags().Float64SliceVar(&options.Percents, "percents", options.Percents, "a `list` of values of p")
	cmd.Flags().Lookup("percents").DefValue = listOf(options.Percents)
	objectiveFlag(cmd, &options.Objective)
	out := outFlag(cmd, "the new or empty `folder` to write")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		ctx := cmd.Context()
		if err := atomicfile.CheckDir(*out); err != nil {
			return err
		}
		if err := source.open(ctx, paths, *out, options.Validate); err != nil {
			return err
		}
		analysis, err := neuroshield.Analyze(ctx, source.model, source.fitting.All, options)
		if err != nil {
			return err
		}
		return a.printUnless(source.finish(shieldreport.Analysis(*out, analysis)), written{*out, analysis.Pairs})
	}
	return cmd
}
