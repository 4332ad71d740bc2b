package detect

import (
	"errors"
	"fmt"
	"slices"
)

// A Ranking is a rule and the scores of clean images. It judges scores that were computed elsewhere, or stored, exactly as a
// guard would. It is safe for concurrent use.
type Ranking struct{ reference *reference }

// NewRanking takes a row for each clean image, holding each detector's score. The images must all differ.
func NewRanking(rule Rule, clean [][]float32) (*Ranking, error) {
	if len(clean) == 0 || !rule.Joins(len(clean[0])) {
		return nil, errors.New("a ranking needs clean images, and as many detectors as its rule joins")
	}
	columns := make([][]float32, len(clean[0]))
	for i, row := range clean {
		if len(row) != len(columns) || slices.ContainsFunc(row, func(v float32) bool { return !finite(v) }) {
			return nil, fmt.Errorf("clean image %d has the scores %v, not %d finite ones", i, row, len(columns))
		}
		for d, score := range row {
			columns[d] = append(columns[d], score)
		}
	}
	return &Ranking{newReference(rule, columns)}, nil
}

// Flags reports whether a guard with that rate of false alarms would flag an image with these scores.
func (r *Ranking) Flags(scores []float32, fpr float64) bool {
	return r.reference.pValue(scores) <= fpr+roundOff
}

// Suspicion orders images as their p-values do, the most suspicious highest. Unlike a p-value it goes on rising past the most
// suspicious clean image, as an ROC curve needs.
func (r *Ranking) Suspicion(scores []float32) float64 {
	if len(scores) == 1 {
		return float64(scores[0])
	}
	standard, sum := make([]float64, len(scores)), 0.0
	for i := range standard {
		column := r.reference.columns[i].join(scores[i])
		standard[i], _ = column.at(-1)
		sum += standard[i]
	}
	if slices.Sort(standard); r.reference.rule != Sum {
		sum = standard[len(standard)-1-r.reference.rule.decider()]
	}
	// The first term stays within half a step of the p-value, so it only breaks ties.
	step := 1 / float64(len(r.reference.columns[0].scores)+1)
	return step*sum/(2+2*max(sum, -sum)) - r.reference.pValue(scores)
}

// Ranking returns the calibration's clean scores, or ErrMismatch if it wasn't made for the config.
func (c *Calibration) Ranking(config Config) (*Ranking, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	if err := c.binding.check(bind(config)); err != nil {
		return nil, err
	}
	return &Ranking{newReference(config.Rule, c.scores)}, nil
}

// Calibration binds the scores to the configuration that made them.
func (r *Ranking) Calibration(c Config) (*Calibration, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	if c.Rule != r.reference.rule || len(c.Detectors) != len(r.reference.columns) {
		return nil, fmt.Errorf("%w: the scores are of another rule or number of detectors", ErrMismatch)
	}
	cal := &Calibration{binding: bind(c)}
	for _, column := range r.reference.columns {
		cal.scores = append(cal.scores, column.scores)
	}
	return cal, nil
}
