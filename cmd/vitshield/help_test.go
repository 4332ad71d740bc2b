package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		invoke(t, append(strings.Fields(cmd.CommandPath())[1:], "--help")...).want(0, "Examples:", "  "+cmd.CommandPath()+" ")
		for line := range strings.Lines(cmd.Example) {
			line, _, _ = strings.Cut(line, "#")
			if _, args, ok := strings.Cut(line, "vitshield "); ok {
				if err := parseOnly(strings.Fields(args)); err != nil {
					t.Errorf("%s: %v", strings.TrimSpace(line), err)
				}
			}
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(new(app).rootCommand())
}

// parseOnly goes through a command line as a run would, short of doing the work.
func parseOnly(args []string) error {
	cmd, args, err := new(app).rootCommand().Find(args)
	if err == nil {
		err = cmd.ParseFlags(args)
	}
	if err == nil {
		err = cmd.ValidateArgs(cmd.Flags().Args())
	}
	if err == nil {
		err = cmd.ValidateRequiredFlags()
	}
	return err
}

func TestVersionCompletionAndSlips(t *testing.T) {
	invoke(t, "--version").want(0, "vitshield version ")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		invoke(t, "completion", shell).want(0, cobra.ShellCompRequestCmd)
	}
	invoke(t, cobra.ShellCompRequestCmd, "shield", "f").want(0, "fit")
	invoke(t, cobra.ShellCompRequestCmd, "attack", "--method", "").want(0, "pgd")
	invoke(t, "chek").want(statusError, "Did you mean", "check")
	invoke(t, "shield", "fit", "--unheard-of", "x").want(statusError, "--unheard-of", `"vitshield shield fit --help"`)
}
