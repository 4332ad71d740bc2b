package transformer

import (
	"cmp"

	"github.com/vitshield/vitshield/nn"
)

// A Block is pre-norm attention and then a pre-norm MLP, each added to its input.
type Block struct {
	params       *nn.Params
	heads        int
	norm1, norm2 nn.Norm
	qkv, proj    nn.Linear
	fc1, fc2     nn.Linear
	activation   nn.Activation
	gated        bool

	scale1, scale2      *nn.Param // nil without LayerScale
	mixScores, mixProbs headMix   // zero without talking heads
	queryNorm, keyNorm  nn.Norm   // zero without QKNorm
	windows             *windows  // nil where every token sees every other
}

type headMix struct{ weight, bias *nn.Param }

func (m headMix) apply(t *nn.Tape, maps nn.Tensor) nn.Tensor {
	if m.weight == nil {
		return maps
	}
	return t.MixHeads(maps, t.Param(m.weight), t.Param(m.bias))
}

func declareBlock(ps *nn.Params, name string, c Config) Block {
	expanded := c.Hidden
	if c.GatedMLP {
		expanded *= 2
	}
	b := Block{
		params: ps,
		heads:  c.Heads,
		norm1:  ps.Norm(name+"norm1", c.Width, c.Epsilon),
		qkv:    nn.Linear{Weight: ps.Matrix(name+"attn.qkv.weight", 3*c.Width, c.Width)},
		proj:   ps.Linear(name+"attn.proj", c.Width, c.Width),
		norm2:  ps.Norm(name+"norm2", c.Width, c.Epsilon),
		fc1:    ps.Linear(name+"mlp.fc1", expanded, c.Width),
		fc2:    ps.Linear(name+"mlp.fc2", c.Width, c.Hidden),

		activation: cmp.Or(c.Activation, nn.GELU),
		gated:      c.GatedMLP,
	}
	if !c.NoQKVBias {
		b.qkv.Bias = ps.Values(name+"attn.qkv.bias", 3*c.Width)
	}
	if c.LayerScale {
		b.scale1, b.scale2 = ps.Values(name+"ls1.gamma", c.Width), ps.Values(name+"ls2.gamma", c.Width)
	}
	if c.QKNorm {
		b.queryNorm = ps.Norm(name+"attn.q_norm", c.Width/c.Heads, c.Epsilon)
		b.keyNorm = ps.Norm(name+"attn.k_norm", c.Width/c.Heads, c.Epsilon)
	}
	if c.TalkingHeads {
		mix := func(name string) headMix {
			return headMix{ps.Values(name+".weight", c.Heads, c.Heads), ps.Values(name+".bias", c.Heads)}
		}
		b.mixScores, b.mixProbs = mix(name+"attn.proj_l"), mix(name+"attn.proj_w")
	}
	return b
}

// forward computes the first rows tokens of the block's output.
func (b *Block) forward(t *nn.Tape, x nn.Tensor, at taps, rows int) nn.Tensor {
	mark := t.Mark()
	mixed := b.attend(t, x, at, rows)
	x = t.Release(mark, at.addBranch(nn.Proj, t.Slice(x, 1, 0, rows), mixed, b.proj, b.scale1))

	hidden := b.expand(t, t.LayerNorm(x, b.norm2), at)
	return at.tap(nn.Block, at.addBranch(nn.FC2, x, hidden, b.fc2, b.scale2))
}

// expand is the MLP up to its second layer.
func (b *Block) expand(t *nn.Tape, x nn.Tensor, at taps) nn.Tensor {
	if fc1, folded := at.fold(nn.FC1, b.fc1); folded && !b.gated {
		return t.Linear(x, fc1.Then(b.activation))
	}
	x = at.linear(nn.FC1, x, b.fc1)
	if !b.gated {
		return t.Activate(x, b.activation)
	}
	half := x.Dim(2) / 2
	return t.Mul(t.Activate(t.Slice(x, 2, 0, half), b.activation), t.Slice(x, 2, half, 2*half))
}

// normalizeQK applies QKNorm, if the block has it.
func (b *Block) normalizeQK(t *nn.Tape, qkv nn.Tensor) nn.Tensor {
	if b.queryNorm.Gain == nil {
		return qkv
	}
	batch, tokens, width := qkv.Dim(0), qkv.Dim(1), qkv.Dim(2)/3
	heads := qkv.Reshape(batch, tokens, 3*b.heads, width/b.heads)
	queries := t.LayerNorm(t.Slice(heads, 2, 0, b.heads), b.queryNorm)
	keys := t.LayerNorm(t.Slice(heads, 2, b.heads, 2*b.heads), b.keyNorm)
	values := t.Slice(heads, 2, 2*b.heads, 3*b.heads)
	return t.Concat(2, queries, keys, values).Reshape(batch, tokens, 3*width)
}

func (b *Block) attend(t *nn.Tape, x nn.Tensor, at taps, rows int) nn.Tensor {
	attention := nn.Attention{Heads: b.heads, Queries: rows, Precision: b.params.Precision()}
	x = t.LayerNorm(x, b.norm1)
	if b.windows != nil {
		return b.windows.attend(t, x, b.qkv, attention)
	}
	qkv := b.normalizeQK(t, at.linear(nn.QKV, x, b.qkv)) // [B, tokens, 3·width]
	var probs nn.Tensor                                  // [B, heads, rows, tokens]
	switch {
	case at.needs(nn.Scores) || b.mixScores.weight != nil:
		probs = t.Softmax(at.tap(nn.Scores, b.mixScores.apply(t, t.Scores(qkv, attention))))
	case at.needs(nn.Probs):
		probs = t.ScoresSoftmax(qkv, attention)
	default:
		return t.Attend(qkv, attention)
	}
	return t.Mix(b.mixProbs.apply(t, at.tap(nn.Probs, probs)), qkv, attention) // [B, rows, width]
}
