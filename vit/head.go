package vit

import "github.com/vitshield/vitshield/nn"

// A head is the model's end, and its nn.Head.
type head struct {
	pooling Pooling
	prefix  int

	// Each of these is zero where the model has none.
	tokenNorm, pooledNorm nn.Norm
	attention             attentionPool
	class, distillation   nn.Linear
}

func declareHead(ps *nn.Params, c Config) head {
	h := head{pooling: c.Pooling, prefix: c.prefix()}
	if c.FinalNorm == BeforePooling {
		h.tokenNorm = ps.Norm("norm", c.Width, c.Epsilon)
	}
	if c.Pooling == PatchAttention {
		h.attention = declareAttentionPool(ps, c)
	}
	if c.FinalNorm == AfterPooling {
		h.pooledNorm = ps.Norm("fc_norm", c.Width, c.Epsilon)
	}
	if len(c.Classes) == 0 {
		return h
	}
	features := c.Width
	if c.Pooling == ClassAndMean {
		features *= 2
	}
	h.class = ps.ExactLinear("head", len(c.Classes), features)
	if c.Pooling == BothTokens {
		h.distillation = ps.ExactLinear("head_dist", len(c.Classes), features)
	}
	return h
}

// normalize applies a LayerNorm, unless that is zero.
func normalize(t *nn.Tape, x nn.Tensor, norm nn.Norm) nn.Tensor {
	if norm.Gain == nil {
		return x
	}
	return t.LayerNorm(x, norm)
}

func (h *head) Norm(t *nn.Tape, tokens nn.Tensor) nn.Tensor { return normalize(t, tokens, h.tokenNorm) }

func (h *head) Classify(t *nn.Tape, tokens nn.Tensor) nn.Tensor {
	return h.logits(t, h.features(t, tokens))
}

// readsPatches reports whether the last block must compute more than the prefix tokens.
func (h *head) readsPatches() bool { return h.pooling != ClassToken && h.pooling != BothTokens }

// features returns what the classifier reads, [B, features].
func (h *head) features(t *nn.Tape, tokens nn.Tensor) nn.Tensor {
	return normalize(t, h.pool(t, tokens), h.pooledNorm)
}

func (h *head) pool(t *nn.Tape, tokens nn.Tensor) nn.Tensor {
	switch h.pooling {
	case BothTokens:
		return t.Concat(1, t.Index(tokens, 1, 0), t.Index(tokens, 1, 1))
	case ClassAndMean:
		return t.Concat(1, t.Index(tokens, 1, 0), t.Mean(h.patches(t, tokens), 1))
	case PatchMean:
		return t.Mean(h.patches(t, tokens), 1)
	case PatchAttention:
		return h.attention.forward(t, h.patches(t, tokens))
	}
	return t.Index(tokens, 1, 0)
}

// patches drops the prefix tokens. If a caller gives no others, the last of them stands in.
func (h *head) patches(t *nn.Tape, tokens nn.Tensor) nn.Tensor {
	return t.Slice(tokens, 1, min(h.prefix, tokens.Dim(1)-1), tokens.Dim(1))
}

func (h *head) logits(t *nn.Tape, features nn.Tensor) nn.Tensor {
	if h.pooling != BothTokens {
		return t.Logits(features, h.class)
	}
	pair := features.Reshape(features.Dim(0), 2, features.Dim(1)/2)
	return t.Scale(t.Add(t.Logits(t.Index(pair, 1, 0), h.class), t.Logits(t.Index(pair, 1, 1), h.distillation)), 0.5)
}
