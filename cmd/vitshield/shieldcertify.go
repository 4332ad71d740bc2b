package main

import (
	"fmt"
	"image"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/defence"
	"github.com/vitshield/vitshield/internal/labels"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/nn"
)

type certified struct {
	Path string `json:"path"`
	defence.Certificate
	Name      string `json:"name,omitempty"`
	Abstained bool   `json:"abstained"`
	// Right is absent without a true label.
	Right *bool `json:"right,omitempty"`
	truth int
}

const certifiedHeader = "RADIUS  LABEL                                 PATH"

func (c certified) row() string {
	answer := fmt.Sprint(c.Label, " ", shortName(c.Name))
	if c.Abstained {
		answer = "abstained"
	} else if c.Right != nil && !*c.Right {
		answer += " (wrong)"
	}
	return fmt.Sprintf("%6.3f  %-36s  %s", c.Radius, answer, plain(c.Path))
}

func (a *app) shieldCertifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "certify PATH...",
		Short: "Certify each image's label by randomized smoothing",
		Long: `Certify each image's label by randomized smoothing: no change to the model's input within the L2 radius, in [0,1] pixel
units, alters the smoothed model's answer. It says nothing of the model's answer without noise. Each draw costs a pass.`,
		Example: `  vitshield shield certify --model timm/vit_small_patch16_224.augreg_in21k_ft_in1k photo.jpg`,
		Args:    needPaths,
	}
	a.modelFlags(cmd)
	smoothing, flags := defence.DefaultSmoothing(), cmd.Flags()
	flags.Float64Var(&smoothing.Sigma, "sigma", smoothing.Sigma, "the noise's `deviation`, in pixel units")
	flags.IntVar(&smoothing.Draws, "draws", smoothing.Draws, "passes that the bound rests on")
	flags.Float64Var(&smoothing.Alpha, "risk", smoothing.Alpha, "the `chance` that a certificate is wrong")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := smoothing.Validate(); err != nil {
			return err
		}
		model, err := vitshield.OpenModel(cmd.Context(), a.options)
		if err != nil {
			return err
		}
		info := model.Info()
		kept := work.Folder(a.resume(work.InCache(append([]string{"certify"}, paths...)...)))
		var pairs []labels.Pair
		err = eachImage(cmd.Context(), a, paths, imageJob[certified]{
			verb: "certifying", header: certifiedHeader,
			walk: dataset.Options{Labels: true, Classes: info.Classes},
			answer: func(t *nn.Tape, s dataset.Sample, img image.Image) (certified, error) {
				key := []any{model, smoothing, a.seed, s.Name, img}
				certificate, err := work.Do(kept, key, func() (defence.Certificate, error) {
					return smoothing.Certify(t, model, img)
				})
				c := certified{Path: s.Path, Certificate: certificate, truth: s.Label, Abstained: certificate.Label == defence.Abstain}
				if !c.Abstained {
					c.Name = info.ClassName(c.Label)
				}
				if s.Label >= 0 {
					c.Right = new(s.Label == c.Label)
				}
				return c, err
			},
			finish: func(c *certified) error {
				if c.Right != nil && !c.Abstained && len(pairs) < labels.Enough {
					pairs = append(pairs, labels.Pair{Label: c.truth, Answer: c.Label})
				}
				return nil
			},
			stop: func() error { return labels.Renumbered(info, pairs) },
		})
		if err == nil {
			kept.Remove()
		}
		return err
	}
	return cmd
}
