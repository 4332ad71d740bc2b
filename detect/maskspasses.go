package detect

import (
	"errors"
	"slices"

	"github.com/vitshield/vitshield/nn"
)

const (
	// batchTokens bounds the tokens of one pass, and so its memory.
	batchTokens = 2048
	// zoomSide is the share of each side that a zoomed view keeps, which moves it off the model's grid.
	zoomSide = 0.93
)

// maskedPasses is what the model has made of one image under masks so far. The score, the recovered label and the
// guarantee share it.
type maskedPasses struct {
	masks *masks
	// answers has a row of probabilities for each view: the masks, and then the large ones again, zoomed. It is never tracked.
	answers nn.Tensor
	made    []int // one for each row that is filled in
}

// zoomed returns the view in which a large mask is painted grey, and the image then enlarged a little.
func (m *masks) zoomed(large int) int { return len(m.rects) + large }

// answer returns the model's probabilities in a view, [1, classes]. The large masks are run together, and so are the small
// ones in each. A view's batch thus never depends on the image, and neither does its rounding.
func (m *masks) answer(e *Evidence, view int) nn.Tensor {
	t, passes := e.Tape, &e.find(nil).masked
	if passes.masks != m {
		views := len(m.rects) + m.large
		*passes = maskedPasses{m, t.Zeros(views, len(e.Model.Info().Classes)), t.Ints(views)}
		clear(passes.made)
	}
	switch {
	case passes.made[view] != 0:
	case view < m.large:
		passes.fill(e, 0, m.large)
	case view < len(m.rects):
		first, end := m.inside((view - m.large) / m.small)
		passes.fill(e, first, end)
	default:
		passes.fill(e, view, view+1)
	}
	return t.Slice(passes.answers, 0, view, view+1)
}

func (p *maskedPasses) fill(e *Evidence, first, end int) {
	t, batch := e.Tape, 1
	if first < len(p.masks.kept) {
		batch = max(1, batchTokens/len(p.masks.kept[first]))
	}
	for view := first; view < end && t.Err() == nil; view += batch {
		mark := t.Mark()
		answers := p.masks.pass(t, e.Model, e.Input.Detach(), view, min(view+batch, end))
		if slices.ContainsFunc(answers.Data, func(v float32) bool { return !finite(v) }) {
			t.Fail(errors.New("the model's logits under a mask are not finite"))
		}
		if t.Err() == nil {
			copy(p.answers.Data[view*p.answers.Dim(1):], answers.Data)
		}
		t.Rewind(mark)
	}
	for view := first; view < end; view++ {
		p.made[view] = 1
	}
}

// pass returns the model's probabilities for one image in a range of views, which holds only one if that is painted.
func (m *masks) pass(t *nn.Tape, model nn.Model, x nn.Tensor, first, end int) nn.Tensor {
	var probe nn.Probe
	switch {
	case first < len(m.kept):
		probe.Keep = m.kept[first:end]
	case first < len(m.rects):
		x = m.paint(t, x, first)
	default:
		x = t.Warp(m.paint(t, x, first-len(m.rects)), nn.Affine{zoomSide, 0, 0, 0, zoomSide, 0})
		x = t.Clamp(x, 0, 1)
	}
	return t.Softmax(model.Forward(t, x, probe))
}
