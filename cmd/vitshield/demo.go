package main

import (
	"bytes"
	_ "embed"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/internal/outfile"
	"github.com/vitshield/vitshield/internal/picture"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// demoPhoto is a CC0 photograph from Pexels, by way of IBM's MAX-Inception-ResNet-v2 samples.
//
//go:embed demo.jpg
var demoPhoto []byte

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Attack a built-in photo, check both versions, and write a picture of the result",
		Example: `  vitshield demo`,
		Args:    cobra.NoArgs,
	}
	a.guardFlags(cmd)
	out := cmd.Flags().String("out", "vitshield-demo.png", "the PNG `file` to write")
	force := forceFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		if err := outfile.CheckPicture(*out, *force); err != nil {
			return err
		}
		photo, err := pixels.Decode(bytes.NewReader(demoPhoto))
		if err != nil {
			return err
		}
		guard, err := vitshield.Load(ctx, a.options)
		if err != nil {
			return err
		}
		a.note("attacking the photograph: ten steps of PGD, changing no pixel by more than 2/255")
		attacked, err := attack.Run(a.seeded(nn.NewTape(ctx), "attack"), attack.NewPGD(2.0/255), guard.Config().Model, photo, -1, attack.AtInput)
		if err != nil {
			return err
		}
		before, err := guard.Explain(ctx, photo, a.seedFor("photograph"))
		if err != nil {
			return err
		}
		after, err := guard.Explain(ctx, attacked.Image, a.seedFor("attacked"))
		if err != nil {
			return err
		}
		rows := []result{newChecked(guard, "photograph", before.Verdict), newChecked(guard, "attacked", after.Verdict)}
		if err := a.printTable(checkedHeader, rows...); err != nil {
			return err
		}
		if err := outfile.WritePicture(*out, picture.Attack(before, after)); err != nil {
			return err
		}
		a.note("wrote %s", *out)
		return nil
	}
	return cmd
}
