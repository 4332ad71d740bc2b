package attack

import (
	"math"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// PatchFool (Fu et al., 2022) raises, with Adam, the cross-entropy and the attention that its first patch gets in the first half
// of the blocks.
type PatchFool struct {
	Patches
	// Rate falls by a twentieth every ten steps.
	Rate float32 `key:"step"`
	// Attention weighs the attention losses, each of which costs a partial backward pass. Zero leaves the cross-entropy alone.
	Attention float32
}

// NewPatchFool returns ViTGuard's settings: four patches, 250 steps at a rate of 0.05, and a weight of 0.002.
func NewPatchFool() PatchFool {
	return PatchFool{Patches: defaultPatches, Rate: 0.05, Attention: 0.002}
}

// Identity names the attack and all its settings.
func (p PatchFool) Identity() string { return setting.Identity("patch-fool", p) }

// Perturb implements [Attack].
func (p PatchFool) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if err := positive("the rate", p.Rate); err != nil {
		return err
	}
	rate := func(step int) float32 { return p.Rate * float32(math.Pow(0.95, float64(step/10))) }
	return p.perturb(t, dst, m, x, y, patchMethod{nn.Probs, p.ascent, func(t *nn.Tape, n int) updater { return adam(t, n, rate) }})
}

func (p PatchFool) ascent(pass patchPass) ([]float32, error) {
	t := pass.t
	main, err := pass.gradient(crossEntropy(t, pass.logits, []int{pass.label}))
	if err != nil {
		return nil, err
	}
	sum := t.Clone(nn.FromSlice(main, len(main))).Data
	for layer := 1; p.Attention != 0 && layer < selfAttentionLayers(pass.info)/2; layer++ {
		received := t.Mean(t.Index(pass.trace.At(nn.Probs, layer), 3, pass.info.PrefixAt(layer)+pass.patches[0]), 1)
		grad, err := pass.gradient(t.Mean(t.Log(t.Clamp(received, 1e-12, math.MaxFloat32)), 1))
		if err != nil {
			return nil, err
		}
		// Drop the part that works against the cross-entropy.
		if along := dot(grad, main); along < 0 {
			addScaled(grad, main, 1, -dot(main, main)/along)
		}
		addScaled(sum, grad, p.Attention, 1)
	}
	return sum, nil
}
