package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// attackFlags are the flags that choose an attack: --method, --at, and one for each key of a table.
type attackFlags struct {
	cmd     *cobra.Command
	methods attack.Methods
	method  string
	spec    func(method string) setting.Spec
	at      attack.At
	// linf, if set, replaces every method's own L∞ budget.
	linf string
}

func methodFlags(cmd *cobra.Command, methods attack.Methods, at attack.At) *attackFlags {
	f, flags := &attackFlags{cmd: cmd, methods: methods}, cmd.Flags()
	flags.StringVar(&f.method, "method", "pgd", strings.Join(methods.Names(), ", "))
	flags.TextVar(&f.at, "at", at, "`file`: change the file's own pixels, through the resize; input: change what the model sees")
	complete(cmd, "method", methods.Names()...)
	complete(cmd, "at", "file", "input")
	f.spec = keyFlags(cmd, methods.Keys())
	return f
}

// choose reads the flags, and refuses what it can before any model is downloaded.
func (f *attackFlags) choose() (*attack.Choice, error) {
	spec := f.spec(f.method)
	norm := attack.LInf
	_ = norm.UnmarshalText([]byte(spec.Get("norm"))) // Choose reports a bad one
	if f.linf != "" && norm == attack.LInf && spec.Get("eps") == "" && f.methods.Takes(spec, "eps") {
		spec = spec.With("eps", f.linf)
	}
	choice, err := f.methods.Choose(spec)
	if err != nil {
		return nil, fmt.Errorf("--method %s: %w", f.method, err)
	}
	return choice, nil
}

func (a *app) attackEnv(model nn.Model) attack.Env {
	return attack.Env{Model: model, Open: a.openSurrogate, Decoder: a.decoder}
}

func (a *app) openSurrogate(ctx context.Context, name string) (nn.Model, error) {
	return vitshield.OpenModel(ctx, vitshield.Options{Model: name, Precision: a.options.Precision, Hub: a.options.Hub})
}
