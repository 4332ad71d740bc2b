package mae

import (
	"github.com/vitshield/vitshield/internal/transformer"
	"github.com/vitshield/vitshield/nn"
)

// Predict returns the hidden patches as the model sees them: [masks, k.Hidden, 3·size²], normalised, in the order of k.Order, each
// as (row, column, channel). x is [B,H,W,3] at the model's size, with an image for each mask or one for them all.
func (m *Model) Predict(t *nn.Tape, x nn.Tensor, k Masks) nn.Tensor {
	mark, patches := t.Mark(), m.Patches()
	x = transformer.FitInput(t, x, m.Size().X, m.Size().Y)
	k.mustFit(patches, x.Dim(0))
	count, visible := len(k.Order)/patches, patches-k.Hidden

	// A patch's position is one past its number, after the class token's.
	hiddenAt, visibleAt := t.Ints(count * k.Hidden)[:0], t.Ints(count * (1 + visible))[:0]
	for i, patch := range k.Order {
		switch place := i % patches; {
		case place < k.Hidden:
			hiddenAt = append(hiddenAt, 1+patch)
		case place == k.Hidden:
			visibleAt = append(visibleAt, 0, 1+patch)
		default:
			visibleAt = append(visibleAt, 1+patch)
		}
	}

	tokens := t.Linear(k.pick(t, t.Patchify(x, m.cut(false)), k.Hidden, patches), m.encoder.embed)
	tokens = t.Concat(1, t.Repeat(t.Param(m.class), count), tokens) // [masks, 1+visible, width]
	tokens = t.Release(mark, t.Add(tokens, m.encoder.positionsAt(t, visibleAt, count)))
	tokens = t.Linear(m.encoder.forward(t, tokens, 0), m.decoder.embed)

	// Attention ignores order, so the hidden tokens go first, and the last block computes only them.
	tokens = t.Concat(1,
		t.Add(m.decoder.positionsAt(t, hiddenAt, count), t.Param(m.maskToken)),
		t.Add(m.decoder.positionsAt(t, visibleAt, count), tokens))
	tokens = m.decoder.forward(t, t.Release(mark, tokens), k.Hidden)
	return t.Release(mark, t.Linear(tokens, m.prediction))
}

// Loss returns the mean squared error of Predict for each mask, in normalised pixels. Its mean is the loss of transformers.
func (m *Model) Loss(t *nn.Tape, x nn.Tensor, k Masks) nn.Tensor {
	x = transformer.FitInput(t, x, m.Size().X, m.Size().Y)
	miss := t.Sub(m.Predict(t, x, k), k.pick(t, t.Patchify(x, m.cut(true)), 0, k.Hidden))
	miss = miss.Reshape(miss.Dim(0), miss.Dim(1)*miss.Dim(2))
	return t.Mean(t.Mul(miss, miss), 1)
}

func (m *Model) cut(channelsLast bool) nn.Patches {
	return nn.Patches{Size: m.config.PatchSize, Mean: m.config.Mean, Std: m.config.Std, ChannelsLast: channelsLast}
}

func (h *half) positionsAt(t *nn.Tape, at []int, masks int) nn.Tensor {
	rows := t.Gather(t.Param(h.positions).Detach(), at)
	return rows.Reshape(masks, len(at)/masks, rows.Dim(1))
}

func (h *half) forward(t *nn.Tape, tokens nn.Tensor, wanted int) nn.Tensor {
	return t.LayerNorm(h.blocks.Forward(t, tokens, nn.Probe{}, wanted), h.norm)
}
