package main

import (
	"fmt"
	"image"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

type checked struct {
	Path string `json:"path"`
	detect.Verdict
}

const checkedHeader = "VERDICT  P-VALUE  " + classifiedHeader

func (c checked) row() string {
	verdict, hint := "FLAGGED", ""
	if c.Passed() {
		verdict = "ok"
	}
	if c.Recovered != nil {
		hint = "  (second view: " + shortName(c.Recovered.Name) + ")"
	}
	return fmt.Sprintf("%-7s  %7.4f  %s%s", verdict, c.PValue, classified{c.Path, c.Prediction}.row(), hint)
}

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Classify each image and say whether it looks attacked",
		Example: `  vitshield check photo.jpg
  vitshield check --fpr 5% --json uploads/
  vitshield check --model my-model/ --calibration calibration.json photo.jpg`,
		Args: needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			guard, err := vitshield.Load(cmd.Context(), a.options)
			if err != nil {
				return err
			}
			if preset, _ := guard.Calibration().Preset(); preset.MissesResaved() {
				a.note("this calibration is from an earlier release, and misses most attacks that were saved as JPEG: calibrate again")
			}
			return eachImage(cmd.Context(), a, paths, imageJob[checked]{
				verb: "checking", header: checkedHeader,
				answer: func(t *nn.Tape, s dataset.Sample, img image.Image) (checked, error) {
					verdict, err := guard.CheckSeeded(t.Context(), img, a.seedFor(s.Name))
					return checked{s.Path, verdict}, err
				},
				finish: func(c *checked) error {
					if !c.Passed() {
						a.status = max(a.status, statusFlagged)
					}
					return nil
				},
			})
		},
	}
	a.guardFlags(cmd)
	return cmd
}
