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

func overshoot(e *Evidence, views nn.Tensor, share float32) nn.Tensor {
	t := e.Tape
	if share == 0 || t.Err() != nil {
		return views
	}
	return t.Sub(views, t.Scale(e.View(nil, 0).Logits, share))
}

// Recover returns the label that a flagged image is offered. The Config must have a Recovery.
func (c Config) Recover(e *Evidence) (nn.Prediction, error) { return e.predict(c.Recovery.Recover(e)) }
