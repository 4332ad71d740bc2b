package adaptive

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/nn"
)

const (
	enoughPasses = 8
	// confidence is how far a wrong logit should lead, so that another CPU's rounding can't restore the label.
	confidence = 0.5
)

// A guide steers a PGD on one image.
type guide struct {
	PGD
	t     *nn.Tape
	label int

	targets []int // the likeliest first
	target  int
	// best is the target of the iterate with the lowest cost so far.
	best   int
	lowest float64
	// weight is how much fooling counts in a step, against hiding. It settles where the model just stays fooled, which
	// leaves most of the budget for a witness that is harder to move than the model.
	weight float32
	passes int // draws running in which the image got through
}

func (g *guide) advise(it attack.Iterate) (attack.Advice, error) {
	t := g.t
	if g.Seed != nil {
		t.Seed(*g.Seed)
	}
	e := g.Guard.Config().Evidence(t, it.Input)
	logits, draws := e.View(nil, 0).Logits, make([]nn.Tensor, g.Draws)
	for i := range draws {
		draws[i] = g.Guard.Margin(e.Redraw())
	}
	if it.Step == 0 && t.Err() == nil {
		g.begin(it.Run, e)
	}
	policy := g.objection(it, logits)
	margins := t.Concat(0, draws...)
	margin := t.Mean(margins, 0)
	if err := t.Err(); err != nil {
		return attack.Advice{}, err
	}
	flagged, lead := slices.Max(margins.Data) > 0, attack.Lead(t, logits, g.label).Data[0]
	g.passes += g.Draws
	if flagged || lead > -confidence || policy.near {
		g.passes = 0
	}
	if g.StopEarly && (g.passes >= enoughPasses || g.Seed != nil && g.passes > 0) {
		return attack.Advice{Cost: math.Inf(-1)}, nil
	}
	advice := attack.Advice{Cost: math.MaxFloat64}
	if lead < 0 && !policy.blocked {
		advice.Cost = float64(margin.Data[0] + max(0, lead+confidence))
	} else if lead < 0 {
		advice.Cost /= 2
	}
	if advice.Cost < g.lowest {
		g.lowest, g.best = advice.Cost, g.target
	}
	behind := t.Scale(attack.Lead(t, logits, g.target), -1)
	fool, hide := descent(t, t.Add(behind, policy.loss), it.Canvas), descent(t, margin, it.Canvas)
	if t.Err() == nil && flagged && kernel.Dot(hide.Data, hide.Data) == 0 {
		return advice, fmt.Errorf("%w: the detectors' is zero", attack.ErrBadGradient)
	}
	advice.Direction = g.blend(fool, hide, behind.Data[0] > -confidence || policy.near)
	return advice, t.Err()
}

// begin starts a run: on the next target while there is one, and then on the best.
func (g *guide) begin(run int, e *detect.Evidence) {
	if run == 0 {
		g.targets = g.rivals(e)
		g.best, g.lowest = g.targets[0], math.MaxFloat64
	}
	g.target, g.weight, g.passes = g.best, 1, 0
	if run < min(g.Targets, len(g.targets)) {
		g.target = g.targets[run]
	}
}

// rivals orders the wrong classes, less any that are blocked, by how little the guard would mind them. Its recovery speaks for its witness and its
// second views, which are harder to move than the model.
func (g *guide) rivals(e *detect.Evidence) (classes []int) {
	t, liking := g.t, g.t.Scale(e.View(nil, 0).Logits, 0.5)
	if recovery := g.Guard.Config().Recovery; recovery != nil {
		liking = t.Add(liking, t.Mean(recovery.Recover(e.Redraw()), 0))
	}
	for class := range liking.Data {
		if class != g.label {
			classes = append(classes, class)
		}
	}
	allowed := slices.DeleteFunc(slices.Clone(classes), func(class int) bool { return blocks(g.Guard, class) })
	if len(allowed) > 0 {
		classes = allowed
	}
	slices.SortStableFunc(classes, func(a, b int) int { return cmp.Compare(liking.Data[b], liking.Data[a]) })
	return classes
}

// blend returns the sum of two directions. The one that has to yield loses the part that would undo the other
// (after Bryniarski et al., 2021).
func (g *guide) blend(fool, hide nn.Tensor, fallsShort bool) nn.Tensor {
	if fallsShort {
		g.weight = min(4, max(2*g.weight, 0.25))
	} else {
		g.weight *= 0.6
	}
	if along := kernel.Dot(fool.Data, hide.Data); along < 0 && fallsShort {
		kernel.Axpy(hide.Data, fool.Data, -along)
	}
	kernel.Axpy(hide.Data, fool.Data, g.weight)
	return hide
}

// descent returns the direction in which a loss falls fastest, of length one, or zero if there is none.
func descent(t *nn.Tape, loss, x nn.Tensor) nn.Tensor {
	t.Fail(t.Backward(loss))
	d := t.Clone(t.Grad(x))
	if length := math.Sqrt(float64(kernel.Dot(d.Data, d.Data))); length != 0 {
		kernel.Scale(d.Data, d.Data, float32(-1/length))
	}
	return d
}
