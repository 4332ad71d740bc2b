package vit

import "github.com/vitshield/vitshield/nn"

// A head is the model's end, and its nn.Head.
type head struct {
	pooling             Pooling
	prefix              int
	norm                nn.Norm
	class, distillation nn.Linear // zero where the model has none
}

func declareHead(ps *nn.Params, c Config) head {
	h := head{pooling: c.Pooling, prefix: c.prefix(), norm: ps.Norm("norm", c.Width, c.Epsilon)}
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

func (h *head) Norm(t *nn.Tape, tokens nn.Tensor) nn.Tensor { return t.LayerNorm(tokens, h.norm) }

func (h *head) Classify(t *nn.Tape, tokens nn.Tensor) nn.Tensor {
	return h.logits(t, h.pool(t, tokens))
}

// pool returns what the classifier reads, [B, features].
func (h *head) pool(t *nn.Tape, tokens nn.Tensor) nn.Tensor {
	class := t.Index(tokens, 1, 0)
	switch h.pooling {
	case BothTokens:
		return t.Concat(1, class, t.Index(tokens, 1, 1))
	case ClassAndMean:
		return t.Concat(1, class, t.Mean(t.Slice(tokens, 1, h.prefix, tokens.Dim(1)), 1))
	}
	return class
}

func (h *head) logits(t *nn.Tape, features nn.Tensor) nn.Tensor {
	if h.pooling != BothTokens {
		return classify(t, features, h.class)
	}
	pair := features.Reshape(features.Dim(0), 2, features.Dim(1)/2)
	return t.Scale(t.Add(classify(t, t.Index(pair, 1, 0), h.class), classify(t, t.Index(pair, 1, 1), h.distillation)), 0.5)
}

func classify(t *nn.Tape, features nn.Tensor, l nn.Linear) nn.Tensor {
	if l.Weight == nil {
		return features
	}
	return t.Linear(features, l)
}
