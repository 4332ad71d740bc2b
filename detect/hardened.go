package detect

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/nn"
)

// Hardened is the settings of the guard that package harden makes: a learned score, and a witness that was trained to
// withstand attacks. An attacker must satisfy both.
type Hardened struct {
	// Learned does without a witness of its own.
	Learned Learned `json:"learned"`
	// Witness names the weights of Models.Witness, which has the guarded model's classes.
	Witness string `json:"witness"`
	// Blocked, if set, lists the classes that must not get in. The witness then objects only to those.
	Blocked []int `json:"blocked,omitempty"`
	// Sure, if not zero, is a lead in the witness's logits for the model's label. From there on the learned score is
	// skipped, and with it the model's second pass.
	Sure float32 `json:"sure,omitempty"`
	// Trained names the images that the witness learned from. They must not set a threshold.
	Trained []string `json:"trained,omitempty"`
}

// Kind implements Method.
func (Hardened) Kind() string { return "hardened" }

// Needs asks for the witness.
func (Hardened) Needs() Needs { return Needs{Witness: true} }

// Build implements Method.
func (h Hardened) Build(m Models) (Config, error) {
	robust, err := h.robust(m)
	if err != nil {
		return Config{}, err
	}
	c, err := h.Learned.Build(Models{Classifier: m.Classifier})
	if err != nil {
		return Config{}, err
	}
	for i, d := range c.Detectors {
		if h.Sure != 0 {
			c.Detectors[i] = unlessSure{d, robust, h.Sure}
		}
	}
	c.Detectors = slices.Insert(c.Detectors, 0, Detector(robust))
	// The witness is what holds against an informed attacker, so it gets most of the false alarms.
	c.Rule = Foremost
	c.Recovery = robust
	c.VouchesForLabel = true
	return c, nil
}

// unhardened returns the learned part of a hardened preset, and any other as it is.
func (p Preset) unhardened() Preset {
	if h, ok := p.Method.(*Hardened); ok {
		p.Method = h.Learned
	}
	return p
}

func (h Hardened) robust(m Models) (*Robust, error) {
	if m.Witness == nil {
		return nil, ErrNoWitness
	}
	own, other := m.Classifier.Info(), m.Witness.Info()
	if other.ID != h.Witness || len(other.Classes) != len(own.Classes) {
		return nil, fmt.Errorf("%w: it was made with another witness, the one in the bundle that harden wrote", ErrMismatch)
	}
	r := &Robust{Model: nn.OnInput(m.Witness, own.Preprocess), blocked: h.Blocked}
	for class := range own.Classes {
		if !slices.Contains(h.Blocked, class) {
			r.allowed = append(r.allowed, class)
		}
	}
	if len(r.allowed) == 0 || len(r.allowed)+len(r.blocked) != len(own.Classes) {
		return nil, errors.New("a hardened guard's blocked classes must be some of the model's, and not all")
	}
	r.witness = &witness{model: r.Model}
	return r, nil
}

// Robust is the first Detector of a Hardened guard. It scores how strongly the witness objects to the model's answer.
// It draws nothing at random, so sending an image again gains nothing against it.
type Robust struct {
	// Model is the witness, as it takes the guarded model's input.
	Model nn.Model

	witness          *witness
	blocked, allowed []int
}

// Robust returns the guard's robust witness, or nil if the guard isn't hardened.
func (g *Guard) Robust() *Robust {
	robust, _ := g.config.Detectors[0].(*Robust)
	return robust
}

// Name implements Detector.
func (*Robust) Name() string { return "witness" }

func (r *Robust) String() string {
	info := r.Model.Info()
	return fmt.Sprintf("robust %s%s %s, blocking %v", info.ID, quantisation(info.Precision), info.Hooks, r.blocked)
}

// Score implements Detector.
func (r *Robust) Score(e *Evidence) nn.Tensor {
	logits := r.Recover(e)
	own := e.View(nil, 0).Logits
	if e.Tape.Err() != nil {
		return e.Tape.Zeros(1)
	}
	return r.Objection(e.Tape, logits, nn.Argmax(own.Data))
}

// Recover implements Recoverer: it gives the witness's own answer.
func (r *Robust) Recover(e *Evidence) nn.Tensor { return r.witness.read(e) }

// Objection returns the score of an image that the model gives a label, from the witness's logits: [1]. It is how far
// the witness's best other class leads that label or, if classes are blocked, how far the best of those leads the rest.
func (r *Robust) Objection(t *nn.Tape, logits nn.Tensor, label int) nn.Tensor {
	if len(r.blocked) > 0 {
		label = attack.Likeliest(logits.Data, r.allowed)
	}
	return r.Against(t, logits, label)
}

// Against is what an attacker who wants the witness to accept one class must lower.
func (r *Robust) Against(t *nn.Tape, logits nn.Tensor, class int) nn.Tensor {
	rival := attack.Rival(logits.Data, class)
	if len(r.blocked) > 0 {
		rival = attack.Likeliest(logits.Data, r.blocked)
	}
	return t.Sub(t.Index(logits, 1, rival), t.Index(logits, 1, class))
}

// Blocked returns the only classes that the witness objects to, or none if it vouches for every label.
func (r *Robust) Blocked() []int { return slices.Clone(r.blocked) }

// unlessSure asks a detector only about images whose label the witness isn't sure of.
type unlessSure struct {
	Detector
	robust *Robust
	lead   float32
}

func (u unlessSure) String() string {
	return fmt.Sprintf("%v, unless the witness leads by %g", u.Detector, u.lead)
}

func (u unlessSure) Score(e *Evidence) nn.Tensor {
	t, logits, own := e.Tape, u.robust.Recover(e), e.View(nil, 0).Logits
	if t.Err() != nil {
		return t.Zeros(1)
	}
	lead := attack.Lead(t, logits, nn.Argmax(own.Data))
	if lead.Data[0] < u.lead {
		return u.Detector.Score(e)
	}
	// This is far below any odds that flag, and still has a gradient.
	const calm = -10
	return t.Shift(t.Scale(lead, -1), calm)
}
