package detect

import "github.com/vitshield/vitshield/nn"

// A panel is who is asked about an image besides the model itself: the same model on a warped view, and any witness.
type panel struct {
	view    Restorer
	witness *witness // may be nil
	// shortcut, if set, leaves the warped view unread for an image that is plainly clean. It needs a witness.
	shortcut *shortcut
}

// opinions is what a panel says, each of shape [1, n]. The testimony is the witness's output before any head.
type opinions struct{ own, warped, testimony nn.Tensor }

func (p panel) String() string {
	text := describeView(p.view)
	if p.witness != nil {
		text += ", " + p.witness.String()
	}
	if p.shortcut != nil {
		text += ", " + p.shortcut.String()
	}
	return text
}

func (p panel) ask(e *Evidence) opinions {
	e.viewTogether(p.view)
	o := opinions{own: e.View(nil, 0).Logits, warped: e.View(p.view, 0).Logits}
	if p.witness != nil {
		o.testimony = p.witness.read(e)
	}
	return o
}

// second returns the panel's joint logits. A witness's mistakes on clean images are seldom the model's own, so their mean
// disagrees with a clean image far less often than the witness alone does.
func (p panel) second(t *nn.Tape, o opinions) nn.Tensor {
	if p.witness == nil {
		return o.warped
	}
	return t.Scale(t.Add(o.warped, p.witness.logits(t, o.testimony)), 0.5)
}

// Recover implements Recoverer, with the passes that the check has made already.
func (p panel) Recover(e *Evidence) nn.Tensor {
	const share = 0.35 // see Relabel.Overshoot
	o := p.ask(e)
	if e.Tape.Err() != nil {
		return o.own
	}
	return overshoot(e, p.second(e.Tape, o), share)
}

// disagreement is a Detector that learns nothing, so it has no blind spot for kinds of attack that a fit never met. It
// scores how far the panel's answer is from the model's own.
type disagreement struct{ panel }

func (disagreement) Name() string { return "disagreement" }

func (d disagreement) Score(e *Evidence) nn.Tensor {
	r, cleared := d.glance(e)
	if !cleared {
		r.opinions = d.ask(e)
	}
	if e.Tape.Err() != nil {
		return e.Tape.Zeros(1)
	}
	return d.judge(e.Tape, r)
}

func (d disagreement) judge(t *nn.Tape, r reading) nn.Tensor {
	if _, cleared := d.clears(t, r); cleared {
		r.warped = r.own // the second pass is taken to agree
	}
	if t.Err() != nil {
		return t.Zeros(1)
	}
	return divergence(t, r.own, d.second(t, r.opinions))
}

// divergence returns the logarithm of the symmetric Kullback-Leibler divergence between two rows of logits: [1].
func divergence(t *nn.Tape, a, b nn.Tensor) nn.Tensor {
	// Below the floor the two agree, and precision would decide the rest.
	const floor = 0.01
	return t.Log(t.Shift(t.Dot(t.Sub(t.Softmax(a), t.Softmax(b)), t.Sub(a, b)), floor)).Reshape(1)
}
