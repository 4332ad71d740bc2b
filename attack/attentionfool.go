package attack

import (
	"math"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// AttentionFool (Lovisotto et al., 2022) raises, by signed steps with momentum, the cross-entropy and the products of all queries
// with its patches' keys, before the softmax. It places patches as [PatchFool] does, and averages its loss over them.
type AttentionFool struct {
	Patches
	// Step falls to zero along a cosine.
	Step     float32 `key:"step"`
	Momentum float32
}

// NewAttentionFool returns four patches, 250 steps from 8/255, and a momentum of 0.9.
func NewAttentionFool() AttentionFool {
	return AttentionFool{Patches: defaultPatches, Step: 8.0 / 255, Momentum: 0.9}
}

// Identity names the attack and all its settings.
func (a AttentionFool) Identity() string { return setting.Identity("attention-fool", a) }

// Perturb implements [Attack].
func (a AttentionFool) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if err := positive("the step", a.Step); err != nil {
		return err
	}
	ascent := func(p patchPass) ([]float32, error) {
		return p.gradient(t.Add(crossEntropy(t, p.logits, []int{p.label}), keyLoss(p)))
	}
	return a.perturb(t, dst, m, x, y, patchMethod{nn.QKV, ascent, a.signedSteps})
}

func (a AttentionFool) signedSteps(t *nn.Tape, n int) updater {
	velocity := t.Zeros(n).Data
	return func(values, grad []float32, step int) {
		kernel.Scale(velocity, velocity, a.Momentum)
		addScaled(velocity, grad, 1, math.Sqrt(dot(grad, grad)))
		size := a.Step * float32(1+math.Cos(math.Pi*float64(step)/float64(a.Steps))) / 2
		for i, v := range velocity {
			values[i] -= signed(size, v)
		}
	}
}

// keyLoss is a smooth maximum, over heads and layers, of the mean product of the queries with a patch's key. Queries and keys are
// scaled to a mean length of one in each head, so that heads compare.
func keyLoss(p patchPass) nn.Tensor {
	t, heads, size := p.t, p.info.Tokens.Heads, p.info.Tokens.Width/p.info.Tokens.Heads
	var layers []nn.Tensor // each [patches, heads]
	for layer := range selfAttentionLayers(p.info) {
		qkv := p.trace.At(nn.QKV, layer)
		qkv = qkv.Reshape(qkv.Dim(1), 3, heads, size)
		queries, keys := t.Index(qkv, 1, 0), t.Index(qkv, 1, 1)
		meanLength := func(v nn.Tensor) nn.Tensor { return t.Mean(t.Sqrt(t.Dot(v, v)), 0) }
		rows := t.Ints(len(p.patches))
		for i, patch := range p.patches {
			rows[i] = p.info.PrefixAt(layer) + patch
		}
		chosen := t.Gather(keys.Reshape(keys.Dim(0), heads*size), rows).Reshape(len(rows), heads, size)
		layers = append(layers, t.Div(t.Dot(chosen, t.Mean(queries, 0)), t.Mul(meanLength(queries), meanLength(keys))))
	}
	products := t.Scale(t.Concat(1, layers...), float32(1/math.Sqrt(float64(size))))
	// The cross-entropy of any class, plus its logit, is the log of the sum of the exponentials.
	smoothMax := t.Add(t.CrossEntropy(products, make([]int, len(p.patches))), t.Index(products, 1, 0))
	return t.Mean(smoothMax.Reshape(1, len(p.patches)), 1)
}
