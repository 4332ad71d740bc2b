package adaptive

import (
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
	// weight is that of fooling, against hiding.
	weight weight
	passes int // draws running in which the image got through

	// witness, if the guard is hardened, follows its robust witness.
	witness *witnessGuide
}

func (g *guide) advise(it attack.Iterate) (attack.Advice, error) {
	t := g.t
	if g.Seed != nil {
		t.Seed(*g.Seed)
	}
	e := g.Guard.Config().Evidence(t, it.Input)
	if it.Step == 0 {
		g.begin(it.Run, e)
	}
	marginOf := g.Guard.Margin
	if g.witness != nil {
		g.witness.read(t, e, g.target, it.Canvas)
		if !g.witness.swayed {
			return g.ranked(attack.Advice{Direction: g.witness.direction, Cost: unswayed + float64(g.witness.excess)}), t.Err()
		}
		marginOf = g.Guard.MarginOfRest
	}
	logits, draws := e.View(nil, 0).Logits, make([]nn.Tensor, g.Draws)
	for i := range draws {
		draws[i] = marginOf(e.Redraw())
	}
	policy := g.objection(it, logits)
	margins := t.Concat(0, draws...)
	margin := t.Mean(margins, 0)
	if err := t.Err(); err != nil {
		return attack.Advice{}, err
	}
	flagged, lead := slices.Max(margins.Data) > 0, attack.Lead(t, logits, g.label).Data[0]
	objects := g.witness.objection(t, logits)
	g.passes += g.Draws
	if flagged || objects > 0 || lead > -confidence || policy.near {
		g.passes = 0
	}
	if g.StopEarly && (g.passes >= enoughPasses || g.Seed != nil && g.passes > 0) {
		return attack.Advice{Cost: math.Inf(-1)}, nil
	}
	advice := attack.Advice{Cost: math.MaxFloat64}
	if lead < 0 && !policy.blocked {
		advice.Cost = float64(max(margin.Data[0], objects) + max(0, lead+confidence))
	} else if lead < 0 {
		advice.Cost /= 2
	}
	behind := t.Scale(attack.Lead(t, logits, g.target), -1)
	fool, hide := descent(t, t.Add(behind, policy.loss), it.Canvas), descent(t, margin, it.Canvas)
	if t.Err() == nil && flagged && kernel.Dot(hide.Data, hide.Data) == 0 {
		return advice, fmt.Errorf("%w: the detectors' is zero", attack.ErrBadGradient)
	}
	advice.Direction = g.weight.blend(fool, hide, behind.Data[0] > -confidence || policy.near)
	if g.witness != nil {
		advice.Direction = g.witness.blend(advice.Direction, flagged || behind.Data[0] > -confidence || policy.near)
	}
	return g.ranked(advice), t.Err()
}

// ranked notes the target of the best iterate.
func (g *guide) ranked(advice attack.Advice) attack.Advice {
	if advice.Cost < g.lowest {
		g.lowest, g.best = advice.Cost, g.target
	}
	return advice
}

// begin starts a run: on the next target while there is one, and then on the best.
func (g *guide) begin(run int, e *detect.Evidence) {
	if run == 0 {
		g.targets = g.rivals(e)
		g.best, g.lowest = g.targets[0], math.MaxFloat64
	}
	g.target, g.weight, g.passes = g.best, 1, 0
	g.witness = newWitnessGuide(g.t, g.Guard)
	if run < min(g.Targets, len(g.targets)) {
		g.target = g.targets[run]
	}
}

// rivals orders the wrong classes, less any that are blocked, by how little the guard would mind them. Its recovery speaks for its witness and its
// second views, which are harder to move than the model.
func (g *guide) rivals(e *detect.Evidence) []int {
	t, share := g.t, float32(0.5)
	if g.Guard.Robust() != nil {
		share = 0 // beside a robust witness, the model is no obstacle
	}
	liking := t.Scale(e.View(nil, 0).Logits, share)
	if recovery := g.Guard.Config().Recovery; recovery != nil {
		liking = t.Add(liking, t.Mean(recovery.Recover(e.Redraw()), 0))
	}
	return wrongClasses(liking.Data, g.label, g.Guard.Screen().Labels())
}

// A weight is how much a need counts in a step. It settles where the need is just met, which leaves most of the budget
// for what is harder to move.
type weight float32

// blend returns the sum of two directions. While the need falls short, the rest loses the part that would undo it
// (after Bryniarski et al., 2021).
func (w *weight) blend(needed, rest nn.Tensor, fallsShort bool) nn.Tensor {
	if fallsShort {
		*w = min(4, max(2**w, 0.25))
	} else {
		*w *= 0.6
	}
	if along := kernel.Dot(needed.Data, rest.Data); along < 0 && fallsShort {
		kernel.Axpy(rest.Data, needed.Data, -along)
	}
	kernel.Axpy(rest.Data, needed.Data, float32(*w))
	return rest
}

// descent returns the direction in which a loss falls fastest, of length one, or zero if there is none.
func descent(t *nn.Tape, loss, x nn.Tensor) nn.Tensor {
	t.Fail(t.Backward(loss))
	d := t.Clone(t.Grad(x))
	return unit(d, -1)
}

// unit scales d in place to a signed length, unless it is zero.
func unit(d nn.Tensor, sign float64) nn.Tensor {
	if length := math.Sqrt(float64(kernel.Dot(d.Data, d.Data))); length != 0 {
		kernel.Scale(d.Data, d.Data, float32(sign/length))
	}
	return d
}
