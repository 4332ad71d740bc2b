// Package rollout traces a transformer's attention back to the image's patches (Abnar and Zuidema, 2020).
//
// With W the mean over heads of a layer's attention, the layer mixes tokens by A = (W + I)/2, where I stands for the residual
// connection. The rollout at a layer is the product of its A and those of all the layers below.
package rollout

import (
	"errors"
	"fmt"

	"github.com/vitshield/vitshield/nn"
)

// Maps is a hook that keeps the attention of one pass, averaged over heads. The zero value is ready. It serves one goroutine,
// and what it holds dies with the tape's tensors.
type Maps struct {
	layers []nn.Tensor // [B, queries, tokens]
}

// Reset forgets the last pass.
func (m *Maps) Reset() {
	clear(m.layers)
	m.layers = m.layers[:0]
}

// Needs implements nn.Hook.
func (m *Maps) Needs(s nn.Site) nn.Need {
	if s.Kind == nn.Probs {
		return nn.PrefixTokens
	}
	return nn.Nothing
}

// Tap implements nn.Hook.
func (m *Maps) Tap(t *nn.Tape, s nn.Site, x nn.Tensor) nn.Tensor {
	if s.Kind == nn.Probs && s.Layer <= len(m.layers) {
		m.layers = append(m.layers[:s.Layer], t.Keep(t.Mean(x, 1)))
	}
	return x
}

// Row returns the class token's row of the rollout at a layer, without the columns of the prefix tokens and not renormalised:
// [B, patches]. It is differentiable. A layer that the pass didn't reach fails the tape.
//
// In CaiT's class-attention layers the patches pass unchanged. Where there is no class token, as in its earlier layers
// and in SigLIP, Row returns the mean of the patches' rows.
func (m *Maps) Row(t *nn.Tape, info nn.Info, layer int) nn.Tensor {
	patches := info.Tokens.Patches()
	if layer < 0 || layer >= len(m.layers) {
		t.Fail(fmt.Errorf("rollout of layer %d: the pass gave the attention of %d layers", layer, len(m.layers)))
		return t.Zeros(m.batch(), max(1, patches))
	}
	mark := t.Mark()
	row := t.Zeros(m.batch(), info.PrefixAt(layer)+patches)
	for i := range row.Dim(0) {
		start := row.Item(i)[info.PrefixAt(layer):]
		if info.HasClassToken(layer) {
			start = row.Item(i)[:1]
		}
		for j := range start {
			start[j] = 1 / float32(len(start))
		}
	}
	// Multiplying one row from the top is quadratic in the tokens, where the whole product would be cubic.
	for ; layer >= 0; layer-- {
		row = through(t, lastColumns(t, row, m.layers[layer].Dim(2)), m.layers[layer])
	}
	return t.Release(mark, lastColumns(t, row, patches))
}

func (m *Maps) batch() int {
	if len(m.layers) == 0 {
		return 1
	}
	return m.layers[0].Dim(0)
}

// through multiplies a row by a layer's A. Tokens that the layer has no queries for pass unchanged.
func through(t *nn.Tape, row, attention nn.Tensor) nn.Tensor {
	queries, tokens := attention.Dim(1), attention.Dim(2)
	half := t.Scale(t.Slice(row, 1, 0, queries), 0.5)
	residual := half
	if queries < tokens {
		residual = t.Concat(1, half, t.Slice(row, 1, queries, tokens))
	}
	return t.Add(t.WeightedSum(half, attention), residual)
}

func lastColumns(t *nn.Tape, row nn.Tensor, n int) nn.Tensor {
	return t.Slice(row, 1, row.Dim(1)-n, row.Dim(1))
}

// Attention runs a model on images of shape [B,H,W,3], and returns the Row of its last layer. A model without attention fails the tape.
func Attention(t *nn.Tape, m nn.Model, x nn.Tensor) nn.Tensor {
	info := m.Info()
	if info.Sites&nn.Probs == 0 {
		t.Fail(errors.New("rollout: the model has no attention maps"))
		return t.Zeros(x.Dim(0), max(1, info.Tokens.Patches()))
	}
	var maps Maps
	m.Forward(t, x, nn.Probe{Hook: &maps, Depth: info.Layers})
	return maps.Row(t, info, info.Layers-1)
}
