package main

import (
	"fmt"
	"image"
	"strings"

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

func answerColumns(p nn.Prediction) string {
	return fmt.Sprintf("%9.1f%%  %-28s", 100*p.Confidence, fmt.Sprint(p.Label, " ", shortName(p.Name)))
}

func (c classified) row() string { return answerColumns(c.Prediction) + "  " + plain(c.Path) }

type ranked struct {
	classified
	Top []nn.Prediction `json:"top,omitempty"`
}

func (r ranked) row() string { return r.classified.row() + runnersUp(r.Top) }

// runnersUp returns a further line for each class but the first.
func runnersUp(top []nn.Prediction) (lines string) {
	for _, p := range top[min(1, len(top)):] {
		lines += "\n" + strings.TrimRight(answerColumns(p), " ")
	}
	return lines
}

func (a *app) classifyCommand() *cobra.Command {
	var top uint16
	cmd := &cobra.Command{
		Use:   "classify PATH...",
		Short: "Print each image's label, with no guard",
		Example: `  vitshield classify --top 3 photo.jpg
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
			return eachImage(cmd.Context(), a, paths, imageJob[ranked]{
				verb: "classifying", header: classifiedHeader,
				answer: func(t *nn.Tape, s dataset.Sample, img image.Image) (ranked, error) {
					likeliest, err := nn.ClassifyTop(t, model, img, max(1, int(top)))
					if err != nil {
						return ranked{}, err
					}
					return ranked{classified{s.Path, likeliest[0]}, likeliest[:min(int(top), len(likeliest))]}, nil
				},
			})
		},
	}
	cmd.Flags().Uint16Var(&top, "top", 0, "also give the `K` likeliest classes")
	a.modelFlags(cmd)
	return cmd
}
