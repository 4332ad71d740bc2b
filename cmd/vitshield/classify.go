package main

import (
	"fmt"
	"image"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/nn"
)

type classified struct {
	Path string `json:"path"`
	nn.Prediction
}

const classifiedHeader = "CONFIDENCE  LABEL                         PATH"

func (c classified) row() string {
	return fmt.Sprintf("%9.1f%%  %-28s  %s", 100*c.Confidence, fmt.Sprint(c.Label, " ", shortName(c.Name)), plain(c.Path))
}

func (a *app) classifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "classify PATH...",
		Short: "Print each image's label, with no guard",
		Example: `  vitshield classify photo.jpg
  vitshield classify --model timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k --json photos/`,
		Args: needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			model, err := vitshield.OpenModel(cmd.Context(), a.options)
			if err != nil {
				return err
			}
			if len(model.Info().Classes) == 0 {
				return fmt.Errorf("%s: %w: \"vitshield train head\" gives it one", a.options.Model, nn.ErrHeadless)
			}
			return eachImage(cmd.Context(), a, paths, imageJob[classified]{
				verb: "classifying", header: classifiedHeader,
				answer: func(t *nn.Tape, s dataset.Sample, img image.Image) (classified, error) {
					prediction, err := nn.Classify(t, model, img)
					return classified{s.Path, prediction}, err
				},
			})
		},
	}
	a.modelFlags(cmd)
	return cmd
}
