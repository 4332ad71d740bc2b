package adaptive

import (
	"errors"
	"fmt"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// CW is the ViTGuard paper's adaptive attack (its equation 5): [attack.CW], plus the distances between the image and its second
// views at every layer. The views are the guard's Config.Views, drawn anew at each step. It ignores the calibration, and is
// weaker than [PGD]. Start from [NewCW].
type CW struct {
	Guard *detect.Guard `key:"-"`
	// Base is the attack that the distances are added to.
	Base attack.CW
	// Attention weighs detector I's distances, and CLS detector II's: the paper's two betas.
	Attention, CLS float32
}

// NewCW returns ViTGuard's CW (a confidence of 50, and 30 steps), with the betas that it found best on CIFAR-100.
func NewCW(g *detect.Guard) CW {
	base := attack.NewCW()
	base.Confidence, base.Steps, base.StopEarly = 50, 30, false
	return CW{Guard: g, Base: base, Attention: 1e-2, CLS: 1e-3}
}

// Identity names the attack and all its settings, but not the guard, which a store must name beside it.
func (c CW) Identity() string { return setting.Identity("adaptive-cw", c) }

// Perturb implements [attack.Attack]. m must be the guard's model.
func (c CW) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if err := checkModel(c.Guard, m); err != nil {
		return err
	}
	config, info := c.Guard.Config(), m.Info()
	switch {
	case !(c.Attention >= 0 && c.CLS >= 0):
		return fmt.Errorf("the betas must be zero or more, not %g and %g", c.Attention, c.CLS)
	case len(config.Views) == 0 || !info.HasClassToken(info.Layers-1):
		return errors.New("the paper's adaptive attack needs a transformer with a class token, and a guard that lists its Views")
	}
	config.Attention = c.Attention > 0
	var terms []term
	for _, view := range config.Views {
		for layer := range info.Layers {
			if c.Attention > 0 {
				terms = append(terms, term{detect.AttentionDistance{View: view, Layer: layer}, c.Attention})
			}
			if c.CLS > 0 && info.HasClassToken(layer) {
				terms = append(terms, term{detect.CLSDistance{View: view, Layer: layer}, c.CLS})
			}
		}
	}
	c.Base.Penalised = func(t *nn.Tape, input nn.Tensor) (logits, penalty nn.Tensor) {
		e := config.Evidence(t, input)
		// The deepest pass comes first, so that it is the only one.
		for _, view := range config.Views {
			if terms != nil && !e.View(view, 0).Image.Tracked() {
				t.Fail(fmt.Errorf("the guard's second view: %w", nn.ErrNotDifferentiable))
			}
		}
		penalty = t.Zeros(1)
		for _, term := range terms {
			penalty = t.Add(penalty, t.Scale(term.Score(e), term.beta))
		}
		return e.View(nil, 0).Logits, penalty
	}
	return c.Base.Perturb(t, dst, m, x, y)
}

type term struct {
	detect.Detector
	beta float32
}
