package detect

import (
	"errors"
	"fmt"
	"image"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/rollout"
)

// Evidence is one image and the passes made over it, which its detectors share. It lives for one check, on one goroutine.
type Evidence struct {
	Tape  *nn.Tape
	Model nn.Model
	// Image is the image before the resize. It is nil when an attack differentiates the detectors.
	Image image.Image
	// Input is what the model sees, [1,H,W,3].
	Input nn.Tensor

	attention, patches bool
	views              []*View // with spare ones past its length
}

// Evidence starts on an image that is already a tensor, [1,H,W,3]. If x is tracked, so are the scores.
func (c Config) Evidence(t *nn.Tape, x nn.Tensor) *Evidence {
	e := new(Evidence)
	e.reset(c, t, nil, x)
	return e
}

func (e *Evidence) reset(c Config, t *nn.Tape, img image.Image, x nn.Tensor) {
	*e = Evidence{Tape: t, Model: c.Model, Image: img, Input: x, attention: c.Attention, patches: c.Patches, views: e.views[:0]}
}

// View returns the model's pass over a restorer's views, or over the image itself if r is nil. The pass stops after depth blocks,
// or is whole if depth is zero. Each restorer runs once, and a pass is repeated only to go deeper.
func (e *Evidence) View(r Restorer, depth int) *View {
	v := e.find(r)
	if r == nil {
		depth = 0 // the verdict needs the label anyway
	}
	if v.depth < 0 || v.depth > 0 && (depth == 0 || depth > v.depth) {
		v.run(depth)
	}
	return v
}

// viewTogether makes the whole passes over the image and over a restorer's views as one, which fetches each weight once.
// It leaves them to View if either has begun, if more than their results is kept, or if it would gain nothing.
func (e *Evidence) viewTogether(r Restorer) {
	const cachedWidth = 384 // a narrower model's weights stay in the cache
	t, own, other := e.Tape, e.find(nil), e.find(r)
	if own.depth >= 0 || other.depth >= 0 || e.attention || e.Input.Tracked() || e.Model.Info().Tokens.Width < cachedWidth {
		return
	}
	own.Image = t.Concat(0, e.Input, other.Image)
	own.run(0)
	own.Image = e.Input
	if other.begin(0); t.Err() != nil {
		return
	}
	part := func(x nn.Tensor) (first, rest nn.Tensor) { return t.Slice(x, 0, 0, 1), t.Slice(x, 0, 1, x.Dim(0)) }
	own.Logits, other.Logits = part(own.Logits)
	if own.pooled.Data != nil {
		own.pooled, other.pooled = part(own.pooled)
	}
	for layer, x := range own.cls {
		own.cls[layer], other.cls[layer] = part(x)
	}
	for layer, x := range own.patchMeans {
		own.patchMeans[layer], other.patchMeans[layer] = part(x)
	}
}

// find returns a restorer's views, with their pixels and without any new pass.
func (e *Evidence) find(r Restorer) *View {
	t, v := e.Tape, e.reserve(r)
	if v.Image.Data != nil {
		return v
	}
	mark := t.Mark()
	if _, ok := r.(Warp); ok {
		v.Image = t.Release(mark, warped(t, e.Input, v.drawn))
	} else {
		v.Image = t.Release(mark, r.Restore(t, e.Input))
	}
	return v
}

// reserve is find without the pixels. A Warp makes its random choices now, so later ones don't depend on whether it is ever read.
func (e *Evidence) reserve(r Restorer) *View {
	for _, v := range e.views {
		if v.restorer == r {
			return v
		}
	}
	if len(e.views) == cap(e.views) {
		e.views = append(e.views, nil)
	} else {
		e.views = e.views[:len(e.views)+1]
	}
	slot := &e.views[len(e.views)-1]
	if *slot == nil {
		*slot = new(View)
	}
	v := *slot
	v.evidence, v.restorer, v.depth, v.Image = e, r, -1, e.Input
	v.witness = nil
	v.texture = nn.Tensor{}
	v.masked = maskedPasses{}
	if r != nil {
		v.Image = nn.Tensor{}
	}
	if w, ok := r.(Warp); ok {
		v.drawn = w.draw(e.Tape)
	}
	return v
}

// texture returns the image's spectrum, which the detectors share.
func (e *Evidence) texture() nn.Tensor {
	v := e.find(nil)
	if v.texture.Data == nil {
		v.texture = spectrum(e.Tape, e.Input)
	}
	return v.texture
}

// A View is what the model made of V images: the one that is being checked, or a restorer's views of it.
type View struct {
	Image  nn.Tensor // [V,H,W,3]
	Logits nn.Tensor // [V, classes]; only from a whole pass

	evidence        *Evidence
	restorer        Restorer
	drawn           nn.Affine // if the restorer is a Warp
	depth           int       // of the pass so far; negative before the first
	info            nn.Info
	cls, patchMeans map[int]nn.Tensor
	pooled          nn.Tensor
	maps            rollout.Maps
	// witness is the last to have seen these views, and testimony what it made of them.
	witness   *witness
	testimony nn.Tensor
	// texture is the image's spectrum, once it has been asked for.
	texture nn.Tensor
	masked  maskedPasses
}

// begin forgets any earlier pass.
func (v *View) begin(depth int) {
	if v.cls == nil {
		v.cls, v.patchMeans = map[int]nn.Tensor{}, map[int]nn.Tensor{}
	}
	clear(v.cls)
	clear(v.patchMeans)
	v.maps.Reset()
	v.info, v.depth, v.pooled, v.Logits = v.evidence.Model.Info(), depth, nn.Tensor{}, nn.Tensor{}
}

func (v *View) run(depth int) {
	v.begin(depth)
	t := v.evidence.Tape
	mark := t.Mark()
	out := t.Release(mark, v.evidence.Model.Forward(t, v.Image, nn.Probe{Hook: (*viewHook)(v), Depth: depth}))
	if depth == 0 {
		v.Logits = out
	}
}

// CLS returns the class token as a block gives it, before any further norm: [V, width].
func (v *View) CLS(layer int) nn.Tensor {
	if cls, ok := v.cls[layer]; ok {
		return cls
	}
	return v.missing(fmt.Errorf("the pass gave no class token at layer %d", layer))
}

// PatchMean returns the mean of the patch tokens that a block gives, for any block but the last that has them: [V, width].
func (v *View) PatchMean(layer int) nn.Tensor {
	if mean, ok := v.patchMeans[layer]; ok {
		return mean
	}
	return v.missing(fmt.Errorf("the pass gave no patch tokens at layer %d: is Config.Patches set?", layer))
}

// Features returns what the classifier reads, after the final norm: [V, features].
func (v *View) Features() nn.Tensor {
	if v.pooled.Data == nil {
		return v.missing(errors.New("the pass gave no pooled features"))
	}
	return v.pooled
}

// Attention returns the class token's attention to the patches, rolled out up to a layer: [V, patches].
func (v *View) Attention(layer int) nn.Tensor {
	if !v.evidence.attention {
		return v.missing(errors.New("a detector reads attention maps, but Config.Attention is not set"))
	}
	if v.info.Sites&nn.Probs == 0 || layer < 0 || layer >= v.info.Layers || v.depth > 0 && layer >= v.depth {
		return v.missing(fmt.Errorf("the pass gave no attention map at layer %d", layer))
	}
	return v.maps.Row(v.evidence.Tape, v.info, layer)
}

func (v *View) missing(err error) nn.Tensor {
	v.evidence.Tape.Fail(err)
	return v.evidence.Tape.Zeros(v.Image.Dim(0), 1)
}

// predict returns the label of the mean of some views' logits.
func (e *Evidence) predict(logits nn.Tensor) (nn.Prediction, error) {
	t := e.Tape
	if err := t.Err(); err != nil {
		return nn.Prediction{}, err
	}
	mean := t.Mean(logits, 0)
	if err := t.Err(); err != nil {
		return nn.Prediction{}, err
	}
	return e.Model.Info().Predict(mean.Data)
}

// viewHook fills a View. Of the last block it needs no more than the prefix tokens, which saves most of it.
type viewHook View

func (h *viewHook) readsPatches(layer int) bool {
	return h.evidence.patches && hasPatches(h.info, layer)
}

func (h *viewHook) Needs(s nn.Site) nn.Need {
	switch {
	case s.Kind == nn.Block && h.readsPatches(s.Layer):
		return nn.AllTokens
	case s.Kind == nn.Pooled, s.Kind == nn.Block && hasCLS(h.info, s.Layer):
		return nn.PrefixTokens
	case h.evidence.attention:
		return h.maps.Needs(s)
	}
	return nn.Nothing
}

func (h *viewHook) Tap(t *nn.Tape, s nn.Site, x nn.Tensor) nn.Tensor {
	switch s.Kind {
	case nn.Block:
		if hasCLS(h.info, s.Layer) {
			h.cls[s.Layer] = t.Keep(t.Index(x, 1, 0))
		}
		if h.readsPatches(s.Layer) {
			h.patchMeans[s.Layer] = t.Keep(t.Mean(t.Slice(x, 1, h.info.PrefixAt(s.Layer), x.Dim(1)), 1))
		}
	case nn.Pooled:
		h.pooled = t.Keep(x)
	default:
		return h.maps.Tap(t, s, x)
	}
	return x
}
