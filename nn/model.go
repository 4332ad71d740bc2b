package nn

import (
	"image"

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
	// MultiLabel means that each class has its own probability, the sigmoid of its logit, so that they need not sum to one.
	MultiLabel bool

	// Layers counts the blocks, and Sites the kinds of activation that they tap.
	Layers int
	Sites  Kind
	// ReadOnly means that a hook can read the sites but not change them, as when another runtime serves the model.
	ReadOnly bool

	// Tokens is the layout of a transformer's sequence, and is zero for other models. That includes Swin, whose
	// sequence shortens from stage to stage.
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
	// NoClass means that there is no class token. Any Prefix tokens are then registers, which stand for nothing.
	NoClass bool
	// CanDrop means that the model honours Probe.Keep.
	CanDrop bool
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

// HasClassToken reports whether the first token of a block is a class token.
func (i Info) HasClassToken(layer int) bool { return i.PrefixAt(layer) > 0 && !i.Tokens.NoClass }

// A Head is the end of a transformer, which can also be applied to an earlier block's output.
type Head interface {
	// Norm applies the final normalisation to tokens of shape [B, tokens, width].
	Norm(t *Tape, tokens Tensor) Tensor
	// Classify maps normalised tokens to logits. The prefix tokens suffice unless the model pools its patches.
	Classify(t *Tape, tokens Tensor) Tensor
}
