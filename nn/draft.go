package nn

import "github.com/vitshield/vitshield/internal/kernel"

// SetDraft has the layers multiply in a coarse int8 until Reset, forwards and backwards, whatever their own precision. It is
// for work that needs many rough answers, such as the examples that a fit learns from. A model's first draft packs its weights
// again, which takes a byte for each in each direction. Weights that are trained or exact stay as they are, and so does
// everything on a CPU where int8 is no faster.
func (t *Tape) SetDraft(draft bool) { t.draft = draft && kernel.Native(kernel.Int8) }

func (t *Tape) drafts(p *Param) bool { return t.draft && p.role == reducibleMatrix && p.data == nil }

// forwardWeights returns what a layer's input is multiplied by.
func (t *Tape) forwardWeights(p *Param) *kernel.Packed {
	if t.drafts(p) && p.packed.Precision() != kernel.Int8 {
		return p.draft.of(p, (*kernel.Packed).ResetCoarse)
	}
	return &p.packed
}

// backwardWeights returns what the gradient of a layer's output is multiplied by.
func (t *Tape) backwardWeights(p *Param) *kernel.Packed {
	if t.drafts(p) {
		return p.draftBack.transposeOf(p, (*kernel.Packed).ResetCoarse)
	}
	return p.back.transposeOf(p, func(packed *kernel.Packed, n, k int) {
		packed.ResetWeights(floatPrecision(p.packed.Precision()), n, k)
	})
}
