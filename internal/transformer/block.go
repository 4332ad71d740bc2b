package transformer

import "github.com/vitshield/vitshield/nn"

// A Block is pre-norm attention and then a pre-norm MLP, each added to its input.
type Block struct {
	params       *nn.Params
	heads        int
	norm1, norm2 nn.Norm
	qkv, proj    nn.Linear
	fc1, fc2     nn.Linear

	scale1, scale2      *nn.Param // nil without LayerScale
	mixScores, mixProbs headMix   // zero without talking heads
}

type headMix struct{ weight, bias *nn.Param }

func (m headMix) apply(t *nn.Tape, maps nn.Tensor) nn.Tensor {
	if m.weight == nil {
		return maps
	}
	return t.MixHeads(maps, t.Param(m.weight), t.Param(m.bias))
}

func declareBlock(ps *nn.Params, name string, c Config) Block {
	b := Block{
		params: ps,
		heads:  c.Heads,
		norm1:  ps.Norm(name+"norm1", c.Width, c.Epsilon),
		qkv:    nn.Linear{Weight: ps.Matrix(name+"attn.qkv.weight", 3*c.Width, c.Width)},
		proj:   ps.Linear(name+"attn.proj", c.Width, c.Width),
		norm2:  ps.Norm(name+"norm2", c.Width, c.Epsilon),
		fc1:    ps.Linear(name+"mlp.fc1", c.Hidden, c.Width),
		fc2:    ps.Linear(name+"mlp.fc2", c.Width, c.Hidden),
	}
	if !c.NoQKVBias {
		b.qkv.Bias = ps.Values(name+"attn.qkv.bias", 3*c.Width)
	}
	if c.LayerScale {
		b.scale1, b.scale2 = ps.Values(name+"ls1.gamma", c.Width), ps.Values(name+"ls2.gamma", c.Width)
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

	hidden := t.LayerNorm(x, b.norm2)
	if fc1, folded := at.fold(nn.FC1, b.fc1); folded {
		hidden = t.LinearGELU(hidden, fc1)
	} else {
		hidden = t.GELU(at.linear(nn.FC1, hidden, b.fc1))
	}
	return at.tap(nn.Block, at.addBranch(nn.FC2, x, hidden, b.fc2, b.scale2))
}

func (b *Block) attend(t *nn.Tape, x nn.Tensor, at taps, rows int) nn.Tensor {
	attention := nn.Attention{Heads: b.heads, Queries: rows, Precision: b.params.Precision()}
	qkv := at.linear(nn.QKV, t.LayerNorm(x, b.norm1), b.qkv) // [B, tokens, 3·width]
	var probs nn.Tensor                                      // [B, heads, rows, tokens]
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

// taps is a probe at one layer.
type taps struct {
	t     *nn.Tape
	probe nn.Probe
	layer int
}

func (at taps) needs(k nn.Kind) bool {
	return at.probe.Needs(nn.Site{Kind: k, Layer: at.layer}) != nn.Nothing
}

func (at taps) tap(k nn.Kind, x nn.Tensor) nn.Tensor {
	return at.probe.Tap(at.t, nn.Site{Kind: k, Layer: at.layer}, x)
}

// fold returns the layer that feeds a site with the hook's mask on it, and whether that leaves the hook nothing more to do there.
func (at taps) fold(k nn.Kind, l nn.Linear) (nn.Linear, bool) {
	l.Mask = at.probe.Mask(nn.Site{Kind: k, Layer: at.layer})
	return l, l.Mask != nil || !at.needs(k)
}

// linear returns Linear(x) as the hook leaves it.
func (at taps) linear(k nn.Kind, x nn.Tensor, l nn.Linear) nn.Tensor {
	if l, folded := at.fold(k, l); folded {
		return at.t.Linear(x, l)
	}
	return at.tap(k, at.t.Linear(x, l))
}

// needAllTokens leaves out QKV, which is always computed whole.
func (at taps) needAllTokens() bool {
	for k := nn.Scores; k <= nn.Block; k <<= 1 {
		if Sites&k != 0 && at.probe.Needs(nn.Site{Kind: k, Layer: at.layer}) == nn.AllTokens {
			return true
		}
	}
	return false
}

// addBranch returns residual + scale·Linear(x), with the site after the Linear. scale may be nil.
func (at taps) addBranch(k nn.Kind, residual, x nn.Tensor, l nn.Linear, scale *nn.Param) nn.Tensor {
	t := at.t
	if l, folded := at.fold(k, l); folded && scale == nil {
		return t.LinearAdd(x, l, residual)
	}
	branch := at.linear(k, x, l)
	if scale != nil {
		branch = t.Mul(branch, t.Param(scale))
	}
	return t.Add(residual, branch)
}
