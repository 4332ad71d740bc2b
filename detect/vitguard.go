package detect

import (
	"errors"
	"fmt"

	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/nn"
)

// AttentionDistance is ViTGuard's detector I (the paper's equation 3): the Euclidean distance between the attention rollouts of
// the image and of a second view, averaged over the views. It needs Config.Attention.
type AttentionDistance struct {
	View  Restorer
	Layer int
}

// Name implements Detector.
func (AttentionDistance) Name() string { return "attention" }

func (d AttentionDistance) String() string {
	return fmt.Sprintf("layer %d, %s", d.Layer, describeView(d.View))
}

// Score implements Detector.
func (d AttentionDistance) Score(e *Evidence) nn.Tensor {
	original := e.View(nil, 0).Attention(d.Layer)
	return e.Tape.Mean(e.Tape.Distance(e.View(d.View, d.Layer+1).Attention(d.Layer), original), 0)
}

// CLSDistance is ViTGuard's detector II (equation 4): the same for the class token that a block gives.
type CLSDistance struct {
	View  Restorer
	Layer int
}

// Name implements Detector.
func (CLSDistance) Name() string { return "cls" }

func (d CLSDistance) String() string { return AttentionDistance(d).String() }

// Score implements Detector.
func (d CLSDistance) Score(e *Evidence) nn.Tensor {
	original := e.View(nil, 0).CLS(d.Layer)
	return e.Tape.Mean(e.Tape.Distance(e.View(d.View, d.Layer+1).CLS(d.Layer), original), 0)
}

// ViTGuard is the settings of the paper's guard, which compares an image with an MAE's reconstructions of it, and flags it if
// either detector does.
type ViTGuard struct {
	// Layer is the block that the detectors read, from 0; a negative one counts from the end.
	Layer int `json:"layer" key:"layer" help:"the block that the detectors read, from 0; -1 is the last"`
	// Masks is the number of reconstructions, whose distances are averaged.
	Masks int `json:"masks" key:"masks" help:"reconstructions to average over"`
	// Ratio is the share of patches that a mask hides, and Masking how they are chosen.
	Ratio   float64     `json:"ratio" key:"mask-ratio" help:"share of patches that a mask hides"`
	Masking mae.Masking `json:"masking" key:"masking" help:"which patches to hide: random, salient or non-salient"`
	// Full repaints the visible patches too, in a second pass.
	Full bool `json:"full" key:"full-recovery" help:"repaint the visible patches too"`
	// Attention and CLS turn on detectors I and II.
	Attention bool `json:"attention" key:"attention" help:"use detector I; =false turns it off"`
	CLS       bool `json:"cls" key:"cls" help:"use detector II; =false turns it off"`
}

// DefaultViTGuard returns the settings of the authors' code.
func DefaultViTGuard() ViTGuard {
	return ViTGuard{Layer: -1, Masks: 2, Ratio: 0.5, Attention: true, CLS: true}
}

// Kind implements Method.
func (ViTGuard) Kind() string { return "vitguard" }

// Needs asks for an MAE, and for a DINO model if the masks follow its attention.
func (s ViTGuard) Needs() Needs { return Needs{MAE: true, Saliency: s.Masking != mae.Random} }

// Build implements Method.
func (s ViTGuard) Build(m Models) (Config, error) {
	if m.MAE == nil {
		return Config{}, errors.New("ViTGuard needs an MAE")
	}
	view := mae.Recovery{Model: m.MAE, Ratio: s.Ratio, Masks: s.Masks, Full: s.Full, Masking: s.Masking}
	if s.Masking != mae.Random {
		view.Saliency = m.Saliency
	}
	if err := view.Validate(); err != nil {
		return Config{}, err
	}
	info, layer := m.Classifier.Info(), s.Layer
	if layer < 0 {
		layer += info.Layers
	}
	if layer < 0 || layer >= info.Layers {
		return Config{}, fmt.Errorf("no layer %d: the model has layers 0 to %d", s.Layer, info.Layers-1)
	}
	if info.Tokens.Prefix == 0 || info.Tokens.NoClass {
		return Config{}, errors.New("ViTGuard needs a transformer with a class token")
	}
	c := Config{Model: m.Classifier, Rule: Any, Views: []Restorer{view}, Recovery: Relabel{View: view}, Attention: s.Attention}
	if s.Attention {
		c.Detectors = append(c.Detectors, AttentionDistance{view, layer})
	}
	if s.CLS {
		if info.PrefixAt(layer) == 0 {
			return Config{}, fmt.Errorf("the model has no class token at layer %d", layer)
		}
		c.Detectors = append(c.Detectors, CLSDistance{view, layer})
	}
	return c, nil
}

// describeView names a restorer in a calibration. These strings are stored: change none.
func describeView(r Restorer) string {
	switch r := r.(type) {
	case mae.Recovery:
		text := fmt.Sprintf("MAE %s%s, %d %v masks hiding %g", r.Model.ID(), quantisation(r.Model.Precision()), r.Masks, r.Masking, r.Ratio)
		if r.Full {
			text += ", full recovery"
		}
		if r.Saliency != nil {
			text += ", saliency from " + r.Saliency.Info().ID
		}
		return text
	case fmt.Stringer:
		return r.String()
	}
	return fmt.Sprintf("%T", r)
}

func quantisation(p nn.Precision) string {
	if p == nn.Int8 {
		return " at int8"
	}
	return ""
}
