// Package transformer holds the one encoder block, which every ViT and both halves of the MAE are made of.
package transformer

import (
	"fmt"

	"github.com/vitshield/vitshield/nn"
)

// Sites is the kinds of activation that a block taps.
const Sites = nn.QKV | nn.Scores | nn.Probs | nn.Proj | nn.FC1 | nn.FC2 | nn.Block

// Config is the shape of a stack of blocks.
type Config struct {
	Layers, Width, Heads, Hidden int
	Epsilon                      float32
}

// A Block is pre-norm attention and then a pre-norm MLP, each added to its input.
type Block struct {
	params       *nn.Params
	heads        int
	norm1, norm2 nn.Norm
	qkv, proj    nn.Linear
	fc1, fc2     nn.Linear
}

// A Stack is blocks in order.
type Stack []Block

// Declare declares a stack's parameters under timm's names, as prefix.0.norm1.weight and so on.
func Declare(ps *nn.Params, prefix string, c Config) Stack {
	stack := make(Stack, c.Layers)
	for i := range stack {
		name := fmt.Sprintf("%s.%d.", prefix, i)
		stack[i] = Block{
			params: ps,
			heads:  c.Heads,
			norm1:  ps.Norm(name+"norm1", c.Width, c.Epsilon),
			qkv:    ps.Linear(name+"attn.qkv", 3*c.Width, c.Width),
			proj:   ps.Linear(name+"attn.proj", c.Width, c.Width),
			norm2:  ps.Norm(name+"norm2", c.Width, c.Epsilon),
			fc1:    ps.Linear(name+"mlp.fc1", c.Hidden, c.Width),
			fc2:    ps.Linear(name+"mlp.fc2", c.Width, c.Hidden),
		}
	}
	return stack
}

// Forward runs the blocks, or the first p.Depth, on x of shape [B, tokens, width]. The caller reads only the first wanted tokens
// of the result (zero: all), so the last block computes only those, unless the hook needs the rest.
func (s Stack) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe, wanted int) nn.Tensor {
	if p.Depth > 0 {
		s = s[:min(p.Depth, len(s))]
	}
	mark := t.Mark()
	for layer := range s {
		at, rows := taps{t, p, layer}, x.Dim(1)
		if layer == len(s)-1 && wanted > 0 && !at.needAllTokens() {
			rows = wanted
		}
		x = t.Release(mark, s[layer].forward(t, x, at, rows))
	}
	return x
}

func (b *Block) forward(t *nn.Tape, x nn.Tensor, at taps, rows int) nn.Tensor {
	attention := nn.Attention{Heads: b.heads, Queries: rows, Precision: b.params.Precision()}
	qkv := at.tap(nn.QKV, t.Linear(t.LayerNorm(x, b.norm1), b.qkv)) // [B, tokens, 3·width]
	var probs nn.Tensor                                             // [B, heads, rows, tokens]
	if at.needs(nn.Scores) {
		probs = t.Softmax(at.tap(nn.Scores, t.Scores(qkv, attention)))
	} else {
		probs = t.ScoresSoftmax(qkv, attention)
	}
	mixed := t.Mix(at.tap(nn.Probs, probs), qkv, attention) // [B, rows, width]
	x = at.addBranch(nn.Proj, t.Slice(x, 1, 0, rows), mixed, b.proj)

	hidden := t.LayerNorm(x, b.norm2)
	if at.needs(nn.FC1) {
		hidden = t.GELU(at.tap(nn.FC1, t.Linear(hidden, b.fc1)))
	} else {
		hidden = t.LinearGELU(hidden, b.fc1)
	}
	return at.tap(nn.Block, at.addBranch(nn.FC2, x, hidden, b.fc2))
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

// needAllTokens leaves out QKV, which is always computed whole.
func (at taps) needAllTokens() bool {
	for k := nn.Scores; k <= nn.Block; k <<= 1 {
		if Sites&k != 0 && at.probe.Needs(nn.Site{Kind: k, Layer: at.layer}) == nn.AllTokens {
			return true
		}
	}
	return false
}

// addBranch returns residual + Linear(x), with the site between them.
func (at taps) addBranch(k nn.Kind, residual, x nn.Tensor, l nn.Linear) nn.Tensor {
	if at.needs(k) {
		return at.t.Add(residual, at.tap(k, at.t.Linear(x, l)))
	}
	return at.t.LinearAdd(x, l, residual)
}
