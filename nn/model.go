package nn

import (
	"errors"
	"image"
	"math"
	"slices"
	"strconv"

	"github.com/vitshield/vitshield/pixels"
)

// A Model is immutable, and safe for concurrent use with a tape for each goroutine.
type Model interface {
	Info() Info
	// Forward maps images of shape [B,H,W,3], in [0,1], to logits of shape [B, classes], and passes its activations through
	// p.Tap. A model without classes returns its pooled features. Failures go to t.Fail.
	Forward(t *Tape, x Tensor, p Probe) Tensor
}

// Info is what attacks, detectors and defences know of a model.
type Info struct {
	// ID names the weights and all else that changes the function, such as normalisation, but not the precision.
	// Calibrations and shields are bound to it.
	ID        string
	Precision Precision
	// Hooks names the hooks that WithHook has added.
	Hooks string

	Preprocess pixels.Preprocess
	// Classes holds the name of each logit, and is empty for a headless backbone. Don't change it.
	Classes []string

	// Layers counts the blocks, and Sites the kinds of activation that they tap.
	Layers int
	Sites  Kind
	// ReadOnly means that a hook can read the sites but not change them, as when another runtime serves the model.
	ReadOnly bool

	// Tokens is the layout of a transformer's sequence, and is zero for other models.
	Tokens Tokens
	// Head gives access to the layers after the last block, or is nil.
	Head Head
}

// Tokens is the layout of a transformer's sequence: Prefix tokens, the class token first, and then the patches row by row.
type Tokens struct {
	Prefix    int
	Grid      image.Point // patches across and down
	PatchSize int
	Width     int
	Heads     int
	// ClassLayers counts the last blocks in which the class token alone attends (CaiT). If it isn't zero, the blocks before them
	// see only patches, and they themselves give only the class token.
	ClassLayers int
}

// Patches returns the number of patch tokens.
func (k Tokens) Patches() int { return k.Grid.X * k.Grid.Y }

// PrefixAt returns the number of tokens that come before the patches in a block.
func (i Info) PrefixAt(layer int) int {
	if i.Tokens.ClassLayers > 0 && layer < i.Layers-i.Tokens.ClassLayers {
		return 0
	}
	return i.Tokens.Prefix
}

// ClassName returns the name of a class, or its number if it has none.
func (i Info) ClassName(label int) string {
	if label < 0 || label >= len(i.Classes) || i.Classes[label] == "" {
		return strconv.Itoa(label)
	}
	return i.Classes[label]
}

// A Head is the end of a transformer, which can also be applied to an earlier block's output.
type Head interface {
	// Norm applies the final normalisation to tokens of shape [B, tokens, width].
	Norm(t *Tape, tokens Tensor) Tensor
	// Classify maps normalised tokens to logits. The prefix tokens suffice unless the model pools its patches.
	Classify(t *Tape, tokens Tensor) Tensor
}

// ErrHeadless means that a label was asked of a model that has no classes.
var ErrHeadless = errors.New("the model has no classifier head")

// A Prediction is a model's answer for one image.
type Prediction struct {
	Label      int     `json:"label"`
	Name       string  `json:"name"`
	Confidence float64 `json:"confidence"` // the softmax probability
}

// Predict reads one image's logits. Beside an error, the label is −1.
func (i Info) Predict(logits []float32) (Prediction, error) {
	if len(i.Classes) == 0 {
		return Prediction{Label: -1}, ErrHeadless
	}
	label := Argmax(logits)
	confidence := math.Exp(float64(logits[label]) - logSumExp(logits))
	if math.IsNaN(confidence) {
		return Prediction{Label: -1}, errors.New("the model's logits are not finite")
	}
	return Prediction{label, i.ClassName(label), confidence}, nil
}

// Argmax returns the index of the first largest value, or 0 if there is a NaN.
func Argmax(values []float32) int { return max(0, slices.Index(values, slices.Max(values))) }

// Classify returns a model's answer for an image, and leaves nothing on the tape.
func Classify(t *Tape, m Model, img image.Image) (Prediction, error) {
	defer t.Rewind(t.Mark())
	info := m.Info()
	logits := m.Forward(t, t.Input(img, info.Preprocess), Probe{})
	if err := t.Err(); err != nil {
		return Prediction{Label: -1}, err
	}
	return info.Predict(logits.Data)
}
