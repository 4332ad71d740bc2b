package adaptive

import (
	"math"
	"slices"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// getsThrough reports whether a verdict is the attacker's win: the image passed, though its label is wrong or its true
// class is blocked.
func getsThrough(g *detect.Guard, v detect.Verdict, label int) bool {
	return v.Passed() && (v.Label != label || blocks(g, label))
}

func blocks(g *detect.Guard, class int) bool { return slices.Contains(g.Screen().Labels(), class) }

// An objection is what a guard's policy has against an iterate, in the whole image and in each part that it looks at.
type objection struct {
	// loss, shape [1], sums over the views that are blocked, or nearly so.
	loss          nn.Tensor
	blocked, near bool
}

func (g *guide) objection(it attack.Iterate, logits nn.Tensor) (o objection) {
	t, screen := g.t, g.Guard.Screen()
	o.loss = t.Zeros(1)
	if len(screen.Labels()) == 0 || t.Err() != nil {
		return o
	}
	g.object(&o, logits, screen.At())
	parts, err := screen.Parts(t.Context(), it.Image())
	t.Fail(err)
	for _, part := range parts {
		// A turned part's gradient is taken as if it were upright. Only its direction suffers: the logits are exact.
		mark := t.Mark()
		logits := g.Guard.Config().Model.Forward(t, it.Part(part.Image, part.Rect), nn.Probe{})
		if !g.object(&o, logits, part.At) {
			t.Rewind(mark)
		}
	}
	return o
}

// object adds one view to an objection if it is blocked or nearly so, given the probability from which it is.
func (g *guide) object(o *objection, logits nn.Tensor, at float64) (added bool) {
	t, screen := g.t, g.Guard.Screen()
	if t.Err() != nil {
		return false
	}
	p := screen.Probability(logits.Data)
	if p < at && p*(1-at)*math.Exp(confidence) < at*(1-p) {
		return false
	}
	o.near, o.blocked = true, o.blocked || p >= at
	worst := attack.Likeliest(logits.Data, screen.Labels())
	o.loss = t.Add(o.loss, t.Index(logits, 1, worst))
	if !g.Guard.Config().Model.Info().MultiLabel { // only a softmax lets another class take its share
		o.loss = t.Sub(o.loss, t.Index(logits, 1, g.target))
	}
	return true
}
