package detect

import "github.com/vitshield/vitshield/nn"

// A Recoverer guesses what a flagged image really shows. It must be safe for concurrent use.
type Recoverer interface {
	// Recover returns one or more rows of logits, whose mean gives the label.
	Recover(e *Evidence) nn.Tensor
}

// Relabel is a Recoverer that asks the model about second views.
type Relabel struct {
	View Restorer
	// Overshoot is the share of the image's own logits to take from theirs. Views undo only part of a strong attack,
	// and this carries on in the same direction.
	Overshoot float32
}

// Recover implements Recoverer.
func (r Relabel) Recover(e *Evidence) nn.Tensor {
	return overshoot(e, e.View(r.View, 0).Logits, r.Overshoot)
}

// roughPanel is the Recoverer of a guard without a witness. It adds rough views to the warp that the check has read
// already, at no more than a pass and a half, so that a flagged image costs under twice a clean one.
type roughPanel struct {
	warp  Restorer
	rough Rough
}

// Recover implements Recoverer. It classifies the views one at a time, which bounds the memory.
func (p roughPanel) Recover(e *Evidence) nn.Tensor {
	const (
		patchShare = 0.75
		share      = 0.6 // see Relabel.Overshoot
	)
	t, tokens := e.Tape, e.Model.Info().Tokens
	// Each further size of view would leave buffers of its own on the tape.
	detail := (1 + p.rough.Detail) / 2
	views := 1
	if tokens.CanDrop {
		views = min(p.rough.Views, 2)
	}
	sum := e.View(p.warp, 0).Logits
	for range views {
		mark := t.Mark()
		var probe nn.Probe
		if views > 1 {
			probe.Keep = [][]int{t.Rand().Perm(tokens.Patches())[:max(1, int(patchShare*float64(tokens.Patches())))]}
		}
		logits := t.Release(mark, e.Model.Forward(t, p.rough.view(t, e.Input, detail, detail), probe))
		if t.Err() != nil {
			return logits
		}
		sum = t.Add(sum, t.Scale(logits, 1/float32(views)))
	}
	return overshoot(e, t.Scale(sum, 0.5), share)
}

func overshoot(e *Evidence, views nn.Tensor, share float32) nn.Tensor {
	t := e.Tape
	if share == 0 || t.Err() != nil {
		return views
	}
	return t.Sub(views, t.Scale(e.View(nil, 0).Logits, share))
}

// Recover returns the label that a flagged image is offered. The Config must have a Recovery.
func (c Config) Recover(e *Evidence) (nn.Prediction, error) { return e.predict(c.Recovery.Recover(e)) }
