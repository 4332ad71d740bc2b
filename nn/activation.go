package nn

import "github.com/vitshield/vitshield/internal/kernel"

// An Activation is a function of each value.
type Activation uint8

const (
	// Identity changes nothing.
	Identity Activation = iota
	// GELU is the exact Gaussian error linear unit, with the error function.
	GELU
	// TanhGELU is GELU's approximation by a hyperbolic tangent, as in SigLIP.
	TanhGELU
	// QuickGELU is x·σ(1.702x), as in CLIP.
	QuickGELU
	// SiLU is x·σ(x).
	SiLU
	// ReLU is max(x, 0).
	ReLU
)

// twiceRootTwoOverPi turns tanh's argument into the sigmoid's, since 1 + tanh(u) = 2σ(2u).
const twiceRootTwoOverPi = 1.5957691216057308

// activations holds names that are part of a model's ID.
var activations = [...]struct {
	name string
	rows *rowFunction
}{
	Identity:  {"identity", nil},
	GELU:      {"gelu", &rowFunction{forward: kernel.GELU, backward: kernel.GELUBack}},
	TanhGELU:  {"gelu_tanh", swishRows(twiceRootTwoOverPi, 0.044715*twiceRootTwoOverPi)},
	QuickGELU: {"quick_gelu", swishRows(1.702, 0)},
	SiLU:      {"silu", swishRows(1, 0)},
	ReLU:      {"relu", &rowFunction{forward: kernel.ReLU, backward: kernel.ReLUBack, savesOutput: true}},
}

func swishRows(a, b float32) *rowFunction {
	s := kernel.Swish{A: a, B: b}
	return &rowFunction{forward: s.Apply, backward: s.Back}
}

func (a Activation) String() string {
	if int(a) >= len(activations) {
		return "unknown"
	}
	return activations[a].name
}

// Activate applies a to each value.
func (t *Tape) Activate(x Tensor, a Activation) Tensor {
	if a == Identity {
		return x
	}
	return t.mapRows(x, activations[a].rows)
}

// GELU is Activate with GELU.
func (t *Tape) GELU(x Tensor) Tensor { return t.Activate(x, GELU) }

// ReLU is Activate with ReLU.
func (t *Tape) ReLU(x Tensor) Tensor { return t.Activate(x, ReLU) }
