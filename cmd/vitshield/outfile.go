package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vitshield/vitshield/internal/outfile"
)

// forceFlag adds --force, for a command whose output is a file.
func forceFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("force", false, "let --out replace a file that this command didn't write")
}

// checkNoInput refuses an output that is one of the paths, a file that a flag names, or a part of the bundle.
func checkNoInput(out string, flags *pflag.FlagSet, paths []string) error {
	if out == "" && flags.Changed("out") {
		return errors.New("--out: name a file or a folder")
	}
	inputs := slices.Clone(paths)
	flags.Visit(func(f *pflag.Flag) {
		if f.Name != "out" {
			inputs = append(inputs, f.Value.String())
		}
	})
	bundle, _ := flags.GetString("bundle") // not every command has one
	return outfile.CheckNotInput(out, inputs, bundle)
}
