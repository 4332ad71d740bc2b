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
	// UnderPolicy takes the place of the verdict's own key, so that "blocked" is there, true or false, whenever there is a policy.
	UnderPolicy *bool `json:"blocked,omitempty"`
}

func newChecked(guard *detect.Guard, path string, verdict detect.Verdict) checked {
	c := checked{Path: path, Verdict: verdict}
	if !guard.Policy().IsZero() {
		c.UnderPolicy = &verdict.Blocked
	}
	return c
}

const checkedHeader = "VERDICT  P-VALUE  " + classifiedHeader

// reasonHints explains the reasons that the verdict and the label don't.
var reasonHints = map[detect.Reason]string{
	detect.ReasonHidden:    "  (its transparency hides another picture)",
	detect.ReasonPart:      "  (for a part of it)",
	detect.ReasonTurned:    "  (once it is set straight)",
	detect.ReasonRendering: "  (on a dark page, or without its transparency)",
}

func (c checked) row() string {
	verdict, hint := "FLAGGED", reasonHints[c.Reason]
	if c.Passed() {
		verdict = "ok"
	} else if c.Blocked {
		verdict = "BLOCKED"
	}
	if c.Frame > 0 {
		hint += fmt.Sprintf("  (frame %d)", c.Frame)
	}
	if c.Recovered != nil {
		hint += "  (second view: " + shortName(c.Recovered.Name) + ")"
	}
	return fmt.Sprintf("%-7s  %7.4f  %s%s", verdict, c.PValue, classified{c.Path, c.Prediction}.row(), hint+runnersUp(c.Top))
}

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Classify each image and say whether it looks attacked, or is blocked",
		Example: `  vitshield check photo.jpg
  vitshield check --fpr 5% --json uploads/
  vitshield check --model my-model/ --calibration calibration.json photo.jpg
  vitshield check --block "chain saw" --block revolver --top 3 uploads/`,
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
					return newChecked(guard, s.Path, verdict), err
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
	cmd.Flags().IntVar(&a.options.Top, "top", 0, "also give the `K` likeliest classes")
	a.guardFlags(cmd)
	return cmd
}
