package detect

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/vitshield/vitshield/nn"
)

// Redraw returns evidence of the same image for another random draw. It shares the pass over the image itself, and no second view.
func (e *Evidence) Redraw() *Evidence {
	next := *e
	next.views = []*View{e.View(nil, 0)}
	return &next
}

// Margin returns how far evidence from the guard's own Config is past the point of being flagged, shape [1]: the number of clean
// standard deviations by which every score would have to fall. It is negative for an image that passes.
//
// Its gradient is that of the scores that decide under the guard's Rule. If the input is tracked and a score or a second view is
// not, the tape fails with nn.ErrNotDifferentiable.
func (g *Guard) Margin(e *Evidence) nn.Tensor { return g.margin(e, false) }

// MarginOfRest is Margin as it would be if the first detector found nothing unusual.
func (g *Guard) MarginOfRest(e *Evidence) nn.Tensor { return g.margin(e, true) }

// Limit returns about the highest score of the first detector that passes at a rate of false alarms, if the others
// find nothing unusual.
func (g *Guard) Limit(fpr float64) (float32, error) {
	fpr, err := checkRate(fpr, g.calibration.Images())
	if err != nil {
		return 0, err
	}
	row := make([]float32, len(g.names))
	for i, c := range g.reference.columns {
		row[i] = slices.Min(c.scores)
	}
	by := threshold(func(by float64) bool {
		row[0] = float32(-by)
		return g.reference.pValue(row) <= fpr+roundOff
	})
	return float32(-by), nil
}

func (g *Guard) margin(e *Evidence, withoutFirst bool) nn.Tensor {
	t, scores, row := e.Tape, make([]nn.Tensor, len(g.names)), make([]float32, len(g.names))
	recorded := g.config
	recorded.Detectors = nil
	for i, d := range g.config.Detectors {
		recorded.Detectors = append(recorded.Detectors, recorder{d, &scores[i]})
	}
	if t.Fail(recorded.Score(e, row)); t.Err() == nil && e.Input.Tracked() {
		t.Fail(g.checkTracked(e, scores))
	}
	if t.Err() != nil {
		return t.Zeros(1)
	}
	if first := &g.reference.columns[0]; withoutFirst {
		const farBelow = 100 // deviations
		row[0] = float32(first.mean - farBelow*first.unit())
	}
	margin := g.reference.margin(row, g.fpr)
	weights := g.reference.slopes(g.reference.lowered(row, margin))
	value := t.Empty(1)
	value.Data[0] = float32(margin)
	return t.Custom(value, func(grad []float32, into [][]float32) {
		for i, weight := range weights {
			into[i][0] += weight * grad[0]
		}
	}, scores...)
}

// A recorder keeps a detector's score as a tensor.
type recorder struct {
	Detector
	score *nn.Tensor
}

func (r recorder) Score(e *Evidence) nn.Tensor {
	*r.score = r.Detector.Score(e)
	return *r.score
}

func (g *Guard) checkTracked(e *Evidence, scores []nn.Tensor) error {
	for _, v := range e.views {
		if read := v.Image.Data != nil; read && !v.Image.Tracked() {
			return fmt.Errorf("the second view %s: %w", describeView(v.restorer), nn.ErrNotDifferentiable)
		}
	}
	for i, score := range scores {
		if !score.Tracked() {
			return fmt.Errorf("detector %s: %w", g.names[i], nn.ErrNotDifferentiable)
		}
	}
	return nil
}

// unit returns the standard deviation, or one if the scores never vary.
func (c *column) unit() float64 { return cmp.Or(math.Sqrt(c.squares/float64(len(c.scores))), 1) }

func (r *reference) lowered(row []float32, deviations float64) []float32 {
	row = slices.Clone(row)
	for i := range row {
		row[i] -= float32(deviations * r.columns[i].unit())
	}
	return row
}

// margin finds the threshold by bisection on the p-value itself, so that it agrees with the verdict under any rule.
func (r *reference) margin(row []float32, fpr float64) float64 {
	return threshold(func(by float64) bool { return r.pValue(r.lowered(row, by)) <= fpr+roundOff })
}

// threshold returns the point above which flagged turns false.
func threshold(flagged func(by float64) bool) float64 {
	near, far, now := 0.0, -1.0, flagged(0)
	if now {
		far = 1
	}
	for math.Abs(far) < 1e9 && flagged(far) == now {
		near, far = far, 2*far
	}
	for range 16 {
		if middle := (near + far) / 2; flagged(middle) == now {
			near = middle
		} else {
			far = middle
		}
	}
	return far
}

// slopes returns the margin's derivative for each score, at a row that is on the threshold.
func (r *reference) slopes(row []float32) []float32 {
	type standing struct {
		detector, rank int
		z              float64
	}
	slopes, order := make([]float32, len(row)), make([]standing, len(row))
	for i := range row {
		j := r.columns[i].join(row[i])
		order[i].detector = i
		order[i].z, order[i].rank = j.at(-1)
		order[i].rank = r.rule.place(i, order[i].rank)
	}
	if r.rule != Sum {
		slices.SortFunc(order, func(a, b standing) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(b.z, a.z)) })
		order = order[r.rule.decider():][:1]
	}
	for _, s := range order {
		slopes[s.detector] = float32(1 / (r.columns[s.detector].unit() * float64(len(order))))
	}
	return slopes
}
