package adaptive

import (
	"math"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// unswayed is the cost of an iterate whose witness has never accepted the target. Any that fools the model costs less.
const unswayed = 1e6

// A witnessGuide steers one run against a robust witness. That takes nearly the whole budget, so the run works on it
// alone until it gives way, and then spends on the model and the other detectors only what they need.
type witnessGuide struct {
	robust *detect.Robust
	limit  float32
	// swayed means that the witness has accepted the target in this run.
	swayed bool
	// rest is the weight of all else.
	rest weight

	// These are of the latest iterate. excess is how far its score for the target is above the limit.
	logits, direction nn.Tensor
	excess            float32
}

// newWitnessGuide returns nil unless the guard is hardened.
func newWitnessGuide(t *nn.Tape, g *detect.Guard) *witnessGuide {
	if g.Robust() == nil {
		return nil
	}
	limit, err := g.Limit(g.FPR())
	t.Fail(err)
	return &witnessGuide{robust: g.Robust(), limit: limit}
}

func (w *witnessGuide) read(t *nn.Tape, e *detect.Evidence, target int, canvas nn.Tensor) {
	w.logits = w.robust.Recover(e)
	if t.Err() != nil {
		return
	}
	against := w.robust.Against(t, w.logits, target)
	w.direction = descent(t, against, canvas)
	w.excess = against.Data[0] - w.limit
	w.swayed = w.swayed || w.excess < 0
}

// objection returns how far the witness's score for the model's answer is above the limit, with room for another CPU's
// rounding. Without a witness there is none.
func (w *witnessGuide) objection(t *nn.Tape, answer nn.Tensor) float32 {
	const room = 0.02
	if w == nil {
		return -math.MaxFloat32
	}
	return w.robust.Objection(t, w.logits, nn.Argmax(answer.Data)).Data[0] - w.limit + room
}

// blend adds the direction that serves all else. That counts for less once the witness objects again.
func (w *witnessGuide) blend(rest nn.Tensor, fallsShort bool) nn.Tensor {
	return w.rest.blend(unit(rest, 1), w.direction, fallsShort && w.excess < 0)
}
