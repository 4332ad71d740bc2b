package detect

import (
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/nn"
)

// Stored fits depend on every number in this file, and on the order of the features.

// features returns what a Learned score reads: the image's texture, and how the model's tokens and answer change in a second view.
func features(e *Evidence, second Restorer) nn.Tensor {
	e.viewTogether(second)
	t, own, other := e.Tape, e.View(nil, 0), e.View(second, 0)
	if t.Err() != nil {
		return t.Zeros(featureCount(own.info))
	}
	parts := append(make([]nn.Tensor, 0, 96), e.texture(), angle(t, other.Features(), own.Features()))
	for layer := range own.info.Layers {
		if hasCLS(own.info, layer) {
			parts = append(parts, angle(t, other.CLS(layer), own.CLS(layer)))
		}
		if hasPatches(own.info, layer) {
			parts = append(parts, angle(t, other.PatchMean(layer), own.PatchMean(layer)))
		}
	}
	return t.Concat(0, append(parts, answers(t, own.Logits, other.Logits))...)
}

const witnessFeatureCount = 2*answersSize + 3

// allFeatures adds what the witness says, if there is one.
func (p panel) allFeatures(t *nn.Tape, r reading) nn.Tensor {
	if p.witness == nil {
		return r.features
	}
	witness, second := p.witness.logits(t, r.testimony), p.second(t, r.opinions)
	return t.Concat(0, r.features, answers(t, r.own, witness), answers(t, r.own, second),
		divergence(t, r.own, witness), divergence(t, r.own, r.warped), divergence(t, r.own, second))
}

const glanceFeatureCount = spectrumSize + answersSize + 1

// glanceFeatures returns what a Shortcut reads: the texture, and how the witness's logits differ from the model's.
func (p panel) glanceFeatures(t *nn.Tape, r reading) nn.Tensor {
	witness := p.witness.logits(t, r.testimony)
	return t.Concat(0, t.Slice(r.features, 0, 0, spectrumSize), answers(t, r.own, witness), divergence(t, r.own, witness))
}

func featureCount(info nn.Info) int {
	n := spectrumSize + 1 + answersSize
	for layer := range info.Layers {
		if hasCLS(info, layer) {
			n++
		}
		if hasPatches(info, layer) {
			n++
		}
	}
	return n
}

func hasCLS(info nn.Info, layer int) bool {
	return info.Sites&nn.Block != 0 && info.HasClassToken(layer)
}

// hasPatches leaves out the last block that has any, which a pass computes only for the class token.
func hasPatches(info nn.Info, layer int) bool {
	return info.Sites&nn.Block != 0 && info.Tokens.Patches() > 0 && layer < info.Layers-info.Tokens.ClassLayers-1
}

// angle returns log(1 − cosine) between each view's vector and the image's, averaged over the views: [1].
func angle(t *nn.Tape, views, own nn.Tensor) nn.Tensor {
	// A flat image is its own view, and the floor keeps its score finite.
	const floor = 1e-6
	return t.Mean(t.Log(t.Clamp(t.Shift(t.Scale(t.Cosine(views, own), -1), 1), floor, 2)), 0).Reshape(1)
}

const answersSize = 14

// answers compares the logits of an image, [1, classes], with those of its second view. The smallest attacks stop just past a
// boundary, and in the second view the runner-up takes the lead again.
func answers(t *nn.Tape, own, other nn.Tensor) nn.Tensor {
	label, otherLabel := nn.Argmax(own.Data), nn.Argmax(other.Data)
	runnerUp, change := attack.Rival(own.Data, label), t.Sub(other, own)
	lead := attack.Lead(t, own, label)
	spread := t.Sqrt(t.Shift(t.Mean(t.Mul(change, change), 1), 1e-6))
	swing := t.Sub(t.Index(change, 1, runnerUp), t.Index(change, 1, label))
	// Without the floor, precision would decide what an image on a boundary gets.
	const leadFloor = 0.02
	return t.Concat(0, t.Log(t.Shift(lead, leadFloor)), t.Log(spread), signedLog(t, t.Concat(0,
		lead, attack.Lead(t, other, label), attack.Lead(t, own, otherLabel), attack.Lead(t, other, otherLabel),
		surprise(t, own, label), surprise(t, other, label), surprise(t, own, otherLabel), surprise(t, other, otherLabel),
		t.Index(change, 1, label), t.Index(change, 1, runnerUp), swing, t.Div(swing, spread))))
}

// surprise returns −log of a class's probability, for logits of shape [1, classes].
func surprise(t *nn.Tape, logits nn.Tensor, class int) nn.Tensor {
	labels := t.Ints(1)
	labels[0] = class
	return t.CrossEntropy(logits, labels)
}

// signedLog draws large values in, and keeps their signs.
func signedLog(t *nn.Tape, x nn.Tensor) nn.Tensor {
	return t.Sub(t.Log(t.Shift(t.ReLU(x), 1)), t.Log(t.Shift(t.ReLU(t.Scale(x, -1)), 1)))
}
