// Package transformer holds the one encoder block, which every ViT, Swin and both halves of the MAE are made of.
package transformer

import (
	"fmt"

	"github.com/vitshield/vitshield/nn"
)

// Sites is the kinds of activation that a block taps.
const Sites = nn.QKV | nn.Scores | nn.Probs | nn.Proj | nn.FC1 | nn.FC2 | nn.Block

// A Stack is blocks in order.
type Stack []Block

// Declare declares a stack's parameters under timm's names, as prefix.0.norm1.weight and so on.
func Declare(ps *nn.Params, prefix string, c Config) Stack {
	stack := make(Stack, c.Layers)
	for i := range stack {
		name := fmt.Sprintf("%s.%d.", prefix, i)
		stack[i] = declareBlock(ps, name, c)
		if c.Window > 0 {
			stack[i].windows = declareWindows(ps, name, c, i%2 == 1)
		}
	}
	return stack
}

// Forward runs the blocks, or the first p.Depth, on x of shape [B, tokens, width]. The caller reads only the first wanted tokens
// of the result (zero: all), so the last block computes only those, unless the hook needs the rest.
func (s Stack) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe, wanted int) nn.Tensor {
	s = s.upTo(p, 0)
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

// Stage is Forward for every token, and for blocks that hooks and p.Depth count from first.
func (s Stack) Stage(t *nn.Tape, x nn.Tensor, p nn.Probe, first int) nn.Tensor {
	mark := t.Mark()
	for i := range s.upTo(p, first) {
		x = t.Release(mark, s[i].forward(t, x, taps{t, p, first + i}, x.Dim(1)))
	}
	return x
}

// ClassAttention runs the blocks on a class token, [B, 1, width], which attends to itself and to patches that stay as they are.
// Hooks and p.Depth count the blocks from first.
func (s Stack) ClassAttention(t *nn.Tape, class, patches nn.Tensor, p nn.Probe, first int) nn.Tensor {
	mark := t.Mark()
	for i := range s.upTo(p, first) {
		class = t.Release(mark, s[i].forward(t, t.Concat(1, class, patches), taps{t, p, first + i}, 1))
	}
	return class
}

func (s Stack) upTo(p nn.Probe, first int) Stack {
	if p.Depth > 0 {
		return s[:min(p.Depth-first, len(s))]
	}
	return s
}

// FitInput returns x if it is a batch of RGB images of the given size. Otherwise it fails the tape, and returns one that is.
func FitInput(t *nn.Tape, x nn.Tensor, width, height int) nn.Tensor {
	if x.Dim(-1) == 3 && len(x.Data) == x.Dim(0)*height*width*3 && x.Dim(1) == height && x.Dim(-2) == width {
		return x
	}
	t.Fail(fmt.Errorf("the model takes images of shape [B %d %d 3], not %v", height, width, x.Shape()))
	return t.Empty(x.Dim(0), height, width, 3)
}
