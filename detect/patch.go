package detect

import (
	"errors"
	"fmt"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/nn"
)

// Patch is the settings of the guard against one square patch. It classifies an image under masks, of which one hides any
// such patch, and scores the strongest dissent from the image's own label (after PatchCleanser, arXiv 2108.09135, and
// PatchCensor, arXiv 2111.10481). It learns nothing and draws nothing at random. See [Guard.Guarantee].
type Patch struct {
	// Size is the side of the largest patch, in the pixels of the model's input.
	Size int `json:"size" key:"patch-size" help:"the side of the largest patch, in input pixels" min:"1"`
	// Masks is the most large masks along each side, and Split the most small ones along each side of a large one. Every
	// image meets the large ones, and the small ones only where a large one changes its label. Each mask costs a pass.
	Masks int `json:"masks" key:"patch-masks" help:"large masks along each side, for the preset patch"`
	Split int `json:"split" key:"patch-split" help:"small masks along each side of a large one"`
}

// DefaultPatch returns the settings of the preset "patch".
func DefaultPatch() Patch { return Patch{Size: 32, Masks: 3, Split: 2} }

// maxMasksPerSide bounds the small masks along a side of the input.
const maxMasksPerSide = 32

// Kind implements Method.
func (Patch) Kind() string { return "patch" }

// Build implements Method.
func (p Patch) Build(m Models) (Config, error) {
	info := m.Classifier.Info()
	switch {
	case len(info.Classes) == 0:
		return Config{}, nn.ErrHeadless
	case len(info.Classes) == 1:
		return Config{}, errors.New("the guard against patches needs a model of two classes or more")
	case p.Size < 1:
		return Config{}, fmt.Errorf("the patch size is %d; it must be 1 or more", p.Size)
	case p.Masks < 2 || p.Split < 1 || p.Masks > maxMasksPerSide/p.Split:
		return Config{}, fmt.Errorf("%d masks a side, each split in %d: there must be 2 or more, split in 1 or more, and %d at most in all",
			p.Masks, p.Split, maxMasksPerSide)
	}
	masks, err := newMasks(info, p)
	if err != nil {
		return Config{}, err
	}
	d := maskDissent{masks}
	return Config{Model: m.Classifier, Detectors: []Detector{d}, Recovery: d, VouchesForLabel: true}, nil
}

// maskDissent is a Detector that scores the highest probability that a mask gives to another class than the image's own label.
// Of the unmasked image it reads only that label, since a patch controls all else there.
type maskDissent struct{ masks *masks }

func (maskDissent) Name() string { return "masks" }

func (d maskDissent) String() string { return d.masks.String() }

// A maskOpinion is the mean answer of some views that all hide one place.
type maskOpinion struct {
	large, small int
	// closer means that the large mask is joined by its zoomed view and by a small mask. One view alone is often sure by
	// chance, and a small mask seldom hides a clean image's whole subject.
	closer bool
}

func (d maskDissent) mean(t *nn.Tape, o maskOpinion, answer func(view int) nn.Tensor) nn.Tensor {
	if !o.closer {
		return answer(o.large)
	}
	return t.Scale(t.Add(t.Add(answer(o.large), answer(d.masks.zoomed(o.large))), answer(o.small)), 1.0/3)
}

// probabilities returns an opinion, [1, classes].
func (d maskDissent) probabilities(e *Evidence, o maskOpinion) nn.Tensor {
	return d.mean(e.Tape, o, func(view int) nn.Tensor { return d.masks.answer(e, view) })
}

// favours reports whether a label is the likeliest under a large mask.
func (d maskDissent) favours(e *Evidence, large, label int) bool {
	return nn.Argmax(d.masks.answer(e, large).Data) == label
}

// dissent returns the probability of the likeliest class other than a label.
func dissent(probabilities nn.Tensor, label int) float32 {
	return probabilities.Data[attack.Rival(probabilities.Data, label)]
}

// strongest returns the image's own label, and the opinion that dissents from it most. It looks closer only where a large
// mask changes the label.
func (d maskDissent) strongest(e *Evidence) (strongest maskOpinion, label int) {
	own := e.View(nil, 0).Logits
	if e.Tape.Err() != nil {
		return strongest, 0
	}
	label = nn.Argmax(own.Data)
	highest := float32(-1)
	for large := range d.masks.large {
		first, end := large, large+1
		closer := !d.favours(e, large, label)
		if closer {
			first, end = d.masks.inside(large)
		}
		for small := first; small < end; small++ {
			o := maskOpinion{large, small, closer}
			if score := dissent(d.probabilities(e, o), label); score > highest {
				strongest, highest = o, score
			}
		}
	}
	return strongest, label
}

func (d maskDissent) Score(e *Evidence) nn.Tensor {
	t := e.Tape
	o, label := d.strongest(e)
	p := d.probabilities(e, o)
	if e.Input.Tracked() { // no other opinion has a gradient, so only this one's passes are made again
		p = d.mean(t, o, func(view int) nn.Tensor { return d.masks.pass(t, e.Model, e.Input, view, view+1) })
	}
	if t.Err() != nil {
		return t.Zeros(1)
	}
	return t.Index(p, 1, attack.Rival(p.Data, label))
}

// floor returns a score that the image can't fall under, with any patch that changes its label. The views that hide the
// patch answer as they do now. So their large mask differs from the new label, the check looks closer, and that opinion
// dissents from the new label at least as much as from its own best rival of the present one.
func (d maskDissent) floor(e *Evidence) float32 {
	_, label := d.strongest(e)
	for large := range d.masks.large {
		if !d.favours(e, large, label) {
			return 0
		}
	}
	lowest := float32(1)
	for large := range d.masks.large {
		first, end := d.masks.inside(large)
		for small := first; small < end; small++ {
			p := d.probabilities(e, maskOpinion{large, small, true})
			lowest = min(lowest, dissent(p, attack.Rival(p.Data, label)))
		}
	}
	return lowest
}

// Recover implements Recoverer. The opinion that dissents most is the likeliest to have hidden a patch.
func (d maskDissent) Recover(e *Evidence) nn.Tensor {
	const least = 1e-30 // keeps the logarithm finite
	t := e.Tape
	o, _ := d.strongest(e)
	return t.Log(t.Shift(d.probabilities(e, o), least))
}

// explainMasks adds the mask that dissents most to an explanation's views, if the guard has masks.
func (g *Guard) explainMasks(e *Evidence, views []ExplainedView) ([]ExplainedView, error) {
	d, ok := g.config.maskDissent()
	if !ok {
		return views, nil
	}
	o, _ := d.strongest(e)
	prediction, err := e.predict(d.Recover(e))
	picture := nn.ImageOf(d.masks.paint(e.Tape, e.Input, o.small), 0)
	return append(views, ExplainedView{Image: picture, Prediction: prediction}), err
}
