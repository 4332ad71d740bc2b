package vit

import (
	"cmp"

	"github.com/vitshield/vitshield/nn"
)

// An attentionPool lets one learned query attend to the patches, and adds an MLP's result to what it gathers.
type attentionPool struct {
	params                *nn.Params
	heads                 int
	latent                *nn.Param
	q, kv, proj, fc1, fc2 nn.Linear
	norm                  nn.Norm
}

func declareAttentionPool(ps *nn.Params, c Config) attentionPool {
	const name = "attn_pool."
	hidden := c.Hidden
	if c.GatedMLP { // this MLP never is, and is as wide as the blocks' first layer
		hidden *= 2
	}
	return attentionPool{
		params: ps,
		heads:  c.Heads,
		latent: ps.Values(name+"latent", 1, 1, c.Width),
		q:      ps.Linear(name+"q", c.Width, c.Width),
		kv:     ps.Linear(name+"kv", 2*c.Width, c.Width),
		proj:   ps.Linear(name+"proj", c.Width, c.Width),
		norm:   ps.Norm(name+"norm", c.Width, c.Epsilon),
		fc1:    ps.Linear(name+"mlp.fc1", hidden, c.Width).Then(cmp.Or(c.Activation, nn.GELU)),
		fc2:    ps.Linear(name+"mlp.fc2", c.Width, hidden),
	}
}

func (a *attentionPool) forward(t *nn.Tape, patches nn.Tensor) nn.Tensor {
	batch, count, width := patches.Dim(0), patches.Dim(1), patches.Dim(2)
	// Attention takes a query for every token, and here reads only the first.
	queries := t.Repeat(t.Linear(t.Param(a.latent), a.q), batch*count).Reshape(batch, count, width)
	qkv := t.Concat(2, queries, t.Linear(patches, a.kv))
	mixed := t.Attend(qkv, nn.Attention{Heads: a.heads, Queries: 1, Precision: a.params.Precision()})
	x := t.Linear(mixed.Reshape(batch, width), a.proj)
	return t.LinearAdd(t.Linear(t.LayerNorm(x, a.norm), a.fc1), a.fc2, x)
}
