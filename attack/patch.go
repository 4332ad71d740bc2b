package attack

import (
	"errors"
	"fmt"
	"image"

	"github.com/vitshield/vitshield/nn"
)

// Patches is what the patch attacks share. They replace a few of a transformer's patches with any pixels at all, and return the
// last iterate that fooled the model, or else the last.
type Patches struct {
	Count int `key:"patches" help:"how many patches to replace" min:"1"`
	// The patches are those that get most attention in the block Layer, or in the model's last block of self-attention
	// if it has fewer.
	Layer int
	Steps int `key:"steps" min:"1"`
	// StopEarly ends at the first iterate that fools the model.
	StopEarly bool `key:"stop-early"`
}

// defaultPatches has ViTGuard's number of patches, and Patch-Fool's layer and steps.
var defaultPatches = Patches{Count: 4, Layer: 4, Steps: 250}

// selfAttentionLayers counts the blocks in which patches attend.
func selfAttentionLayers(info nn.Info) int { return info.Layers - info.Tokens.ClassLayers }

// suits lets a [Choice] refuse a model once, and not for each image.
func (p Patches) suits(info nn.Info) error { return p.check(info, nn.Probs) }

func (p Patches) check(info nn.Info, sites nn.Kind) error {
	switch n := info.Tokens.Patches(); {
	case n == 0 || info.Sites&sites != sites:
		return errors.New("a patch attack needs attention maps of the whole image, which a Swin or a ResNet lacks")
	case p.Count < 1 || p.Count > n:
		return fmt.Errorf("the number of patches must be from 1 to the model's %d, not %d", n, p.Count)
	case p.Layer < 0:
		return fmt.Errorf("there is no layer %d", p.Layer)
	}
	return positive("the number of steps", p.Steps)
}

// choose returns the patches that get most attention, the first most, and the indices of the canvas's values under them.
func (p Patches) choose(j job) (patches, indices []int, err error) {
	t, tokens := j.t, j.info.Tokens
	defer t.Rewind(t.Mark())
	layer, trace := min(p.Layer, selfAttentionLayers(j.info)-1), t.Trace(nn.Probs)
	j.model.Forward(t, j.exactInput(t, j.adv), nn.Probe{Hook: trace, Depth: layer + 1})
	if err := t.Err(); err != nil {
		return nil, nil, err
	}
	received := t.Mean(t.Mean(trace.At(nn.Probs, layer), 1), 1)
	patches = ranked(received.Data[j.info.PrefixAt(layer):], p.Count)
	covered := make([]bool, len(j.adv.Data)/3) // the regions of neighbours can overlap in a file
	for _, patch := range patches {
		corner := image.Pt(patch%tokens.Grid.X, patch/tokens.Grid.X).Mul(tokens.PatchSize)
		region, err := j.region(j.adv, image.Rect(0, 0, tokens.PatchSize, tokens.PatchSize).Add(corner))
		if err != nil {
			return nil, nil, err
		}
		eachRow(j.adv, region, func(lo, hi int) {
			for i := lo; i < hi; i += 3 {
				if !covered[i/3] {
					covered[i/3], indices = true, append(indices, i, i+1, i+2)
				}
			}
		})
	}
	return patches, indices, nil
}

// A patchPass is one forward pass of a patch attack.
type patchPass struct {
	job
	patches []int
	logits  nn.Tensor
	trace   *nn.Trace
	// gradient returns a loss's gradient for the patches' values.
	gradient func(loss nn.Tensor) ([]float32, error)
}

// A patchMethod is the part in which the patch attacks differ.
type patchMethod struct {
	sites nn.Kind
	// ascent returns the direction in which the patches' values should move.
	ascent  func(patchPass) ([]float32, error)
	updater func(t *nn.Tape, values int) updater
}

func (p Patches) perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int, method patchMethod) error {
	if err := p.check(m.Info(), method.sites|nn.Probs); err != nil {
		return err
	}
	return eachImage(t, dst, m, x, y, func(j job) error { return p.paint(j, method) })
}

func (p Patches) paint(j job, method patchMethod) error {
	patches, indices, err := p.choose(j)
	if err != nil {
		return err
	}
	t, everFooled := j.t, false
	values, result := t.Empty(len(indices)).Data, t.Empty(len(indices)).Data
	for i := range values {
		values[i], result[i] = t.Rand().Float32(), j.adv.Data[indices[i]]
	}
	paste := func(values []float32) {
		for i, at := range indices {
			j.adv.Data[at] = values[i]
		}
	}
	defer paste(result)
	gradient := func(step int, slope *slopes) ([]float32, error) {
		paste(values)
		watched, trace := t.Watch(j.adv), t.Trace(method.sites)
		trace.Need = nn.PrefixTokens
		logits := j.exactLogits(t, watched, trace)
		fooled := nn.Argmax(logits.Data) != j.label
		if fooled || !everFooled {
			copy(result, values)
		}
		if everFooled = everFooled || fooled; t.Err() != nil || step == p.Steps || fooled && p.StopEarly {
			return nil, t.Err()
		}
		ascent, err := method.ascent(patchPass{j, patches, logits, trace, func(loss nn.Tensor) ([]float32, error) {
			whole, err := slope.of(t, loss, watched)
			if err != nil {
				return nil, err
			}
			return t.Gather(whole.Reshape(len(whole.Data), 1), indices).Data, nil
		}})
		for i := range ascent {
			ascent[i] = -ascent[i]
		}
		return ascent, err
	}
	return j.descend(descent{values, p.Steps, gradient, method.updater(t, len(values)), true})
}
