package nn

import (
	"fmt"

	"github.com/vitshield/vitshield/pixels"
)

type onInput struct {
	Model
	own  pixels.Preprocess
	info Info
}

// OnInput returns m as a model that takes what another preprocessing gives, and squashes that to its own size. Gradients
// pass through the resize, so an attack on the result is an attack on the other model's input.
func OnInput(m Model, input pixels.Preprocess) Model {
	info := m.Info()
	own := pixels.Preprocess{Width: info.Preprocess.Width, Height: info.Preprocess.Height, Filter: info.Preprocess.Filter}
	info.Preprocess = input
	info.Hooks += fmt.Sprintf("[%v resize to %dx%d]", own.Filter, own.Width, own.Height)
	return &onInput{m, own, info}
}

func (m *onInput) Info() Info { return m.info }

func (m *onInput) Forward(t *Tape, x Tensor, p Probe) Tensor {
	return m.Model.Forward(t, t.Preprocess(x, m.own), p)
}
