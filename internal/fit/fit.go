// Package fit teaches a guard what attacks on one model look like. It attacks and damages clean images, has the guard
// measure them, and fits a regression to the numbers. It knows nothing of what is measured.
package fit

import (
	"context"
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/internal/logistic"
)

// A Fit is a multinomial logistic regression, with a class for each kind of attack and of harmless image.
type Fit struct {
	Classes []Class `json:"classes"`
	// Images names the images that it was fitted on, by digests of their pixels. They must not set a threshold.
	Images []string `json:"images"`
	// Resaved means that its attacks were compressed, noised and resized as often as its clean images.
	Resaved bool `json:"resaved,omitempty"`
}

// A Class is one kind of image.
type Class struct {
	Name   string `json:"name"`
	Attack bool   `json:"attack"`
	// Weights holds one for each feature, and then the bias.
	Weights []float32 `json:"weights"`
}

// An Example is what was measured of one image that a fit learns from.
type Example struct {
	Class  string
	Attack bool
	Values []float32
	// Weight is how many times it counts, if that is more than once.
	Weight int
	// Source numbers the clean image that it was made from.
	Source int
	// Borrowed means that only its texture is its own, and the rest its source's.
	Borrowed bool
}

// Without returns the examples but those of some classes of attack.
func Without(examples []Example, classes []string) ([]Example, error) {
	for _, class := range classes {
		rest := slices.DeleteFunc(slices.Clone(examples), func(e Example) bool { return e.Attack && e.Class == class })
		if len(rest) == len(examples) {
			return nil, fmt.Errorf("the study has no class of attack %q", class)
		}
		examples = rest
	}
	return examples, nil
}

// Regress fits some of the study's examples, whose values the caller has turned into features. Images names their sources.
func (s *Study) Regress(ctx context.Context, examples []Example, images []string) (*Fit, error) {
	fit := &Fit{Images: images, Resaved: true}
	var p logistic.Problem
	for _, e := range examples {
		class := slices.IndexFunc(fit.Classes, func(c Class) bool { return c.Name == e.Class })
		if class < 0 {
			class = len(fit.Classes)
			fit.Classes = append(fit.Classes, Class{Name: e.Class, Attack: e.Attack})
			p.Positive = append(p.Positive, e.Attack)
		}
		for range max(1, e.Weight) {
			p.Rows = append(p.Rows, e.Values)
			p.Classes = append(p.Classes, class)
		}
	}
	weights, err := logistic.Fit(ctx, p)
	for i := range weights {
		fit.Classes[i].Weights = weights[i]
		if s.Brief {
			weights[i][len(weights[i])-1] += fit.Classes[i].benefitOfDoubt()
		}
	}
	return fit, err
}

// benefitOfDoubt is what a brief fit adds to the log of a class's odds. Thresholds come from clean images, and from few
// examples a changed one scores above those even where it is classed rightly. Noise is the most like a transferred attack.
func (c Class) benefitOfDoubt() float32 {
	switch {
	case c.Attack || c.Name == CleanClass:
		return 0
	case c.Name == noisyClass || c.Name == noisyCompressedClass:
		return 4
	}
	return 2
}
