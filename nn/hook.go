package nn

import (
	"fmt"
	"strings"
)

// Kind is a set of places in a block where a hook can tap. Shapes are a transformer's, with T tokens of width D.
type Kind uint16

// The kinds of site, in the order of a pass.
const (
	QKV    Kind = 1 << iota // queries, keys and values: [B, T, 3D]
	Scores                  // attention before the softmax: [B, heads, T, T]
	Probs                   // attention after it: [B, heads, T, T]
	Proj                    // attention's output, before the residual sum: [B, T, D]
	FC1                     // the MLP's first layer, before GELU: [B, T, hidden]
	FC2                     // the MLP's output, before the residual sum: [B, T, D]
	Branch                  // a ResNet block's branch, before the residual sum
	Block                   // the block's output: [B, T, D]
	Pooled                  // what the classifier reads, after the final norm: [B, features]; its layer is 0
)

var kindNames = [...]string{"attn.qkv", "attn.scores", "attn.probs", "attn.proj", "mlp.fc1", "mlp.fc2", "branch", "block", "pooled"}

func (k Kind) String() string {
	var names []string
	for i, name := range kindNames {
		if k&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// A Site is one activation of a model. Layers count from 0.
type Site struct {
	Kind  Kind
	Layer int
}

// Need is how much of a site a hook must see. A model fuses or skips the work that no hook needs.
type Need uint8

const (
	// Nothing means that the hook isn't called.
	Nothing Need = iota
	// PrefixTokens means that the hook is called, but in the last block of a pass may get only the rows of the prefix tokens,
	// since nothing else reaches the logits.
	PrefixTokens
	// AllTokens means that the hook is called with the whole activation.
	AllTokens
)

// A Hook reads or edits activations during one call of Forward.
type Hook interface {
	Needs(s Site) Need
	// Tap returns x, or a new tensor of the same shape made with tape ops. It must not write into x, and must Keep what it stores.
	Tap(t *Tape, s Site, x Tensor) Tensor
}

// HookFunc returns a hook that calls tap with the whole activation at every site of the given kinds.
func HookFunc(kinds Kind, tap func(t *Tape, s Site, x Tensor) Tensor) Hook {
	return funcHook{kinds, tap}
}

type funcHook struct {
	kinds Kind
	tap   func(t *Tape, s Site, x Tensor) Tensor
}

func (h funcHook) Tap(t *Tape, s Site, x Tensor) Tensor { return h.tap(t, s, x) }

func (h funcHook) Needs(s Site) Need {
	if h.kinds&s.Kind == 0 {
		return Nothing
	}
	return AllTokens
}

// A Probe is the per-call part of a pass. Its zero value is a plain, full pass.
type Probe struct {
	Hook Hook
	// Depth, if not zero, stops the pass after that many blocks. Forward then returns that block's output, which holds only the
	// prefix tokens unless the hook needs more.
	Depth int
	// Keep, if set, runs the blocks on some of the patches alone, for a model whose Tokens.CanDrop. Each list names patches,
	// counted row by row, and gives one row of the result; all have one length. There is a list for each image, or any
	// number for a single image, which is then embedded once. The prefix tokens stay, and hooks see the shorter sequence.
	Keep [][]int
}

// Needs returns how much of a site the probe's hook must see.
func (p Probe) Needs(s Site) Need {
	if p.Hook == nil {
		return Nothing
	}
	return p.Hook.Needs(s)
}

// Tap passes an activation through the hook. A model calls it at each site, and goes on with the result.
func (p Probe) Tap(t *Tape, s Site, x Tensor) Tensor {
	if p.Keep != nil { // Drop would have cleared it
		t.Fail(ErrCannotDrop)
	}
	if p.Needs(s) == Nothing {
		return x
	}
	y := p.Hook.Tap(t, s, x)
	mustFit(y.shape == x.shape, "a hook's input and output", x.shape, y.shape)
	return y
}

// chain runs a model's own hook and then the call's, so that a trace sees what the next layer sees.
type chain struct{ first, second Probe }

func (c *chain) Needs(s Site) Need { return max(c.first.Needs(s), c.second.Needs(s)) }

func (c *chain) Tap(t *Tape, s Site, x Tensor) Tensor {
	return c.second.Tap(t, s, c.first.Tap(t, s, x))
}

type hooked struct {
	Model
	hook Hook
	info Info
}

// WithHook returns m with a hook on every pass. The hook must be safe for concurrent use. It is named in Info.Hooks by its
// String method, or else by its type, so that a calibration made without it is refused.
func WithHook(m Model, h Hook) Model {
	info, name := m.Info(), fmt.Sprintf("%T", h)
	if s, ok := h.(fmt.Stringer); ok {
		name = s.String()
	}
	info.Hooks = strings.TrimSpace(info.Hooks + " " + name)
	info.Tokens.CanDrop = false // the hook may know tokens by their places, as a shield does
	return &hooked{m, h, info}
}

func (m *hooked) Info() Info { return m.info }

func (m *hooked) Forward(t *Tape, x Tensor, p Probe) Tensor {
	if p.Keep != nil {
		t.Fail(ErrCannotDrop)
	}
	p.Hook = hold(t, chain{Probe{Hook: m.hook}, p})
	return m.Model.Forward(t, x, p)
}
