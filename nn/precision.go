package nn

import (
	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/internal/kernel"
)

// Precision is how a model stores its large matrices, and so how it multiplies by them. Every precision works on every CPU.
// Activations between ops, sums, and the first and last layers stay in float32.
type Precision uint8

const (
	// Auto is BF16 where the CPU computes it, and otherwise F32.
	Auto Precision = iota
	// F32 is float32 throughout.
	F32
	// BF16 rounds weights, and the activations that meet them, to bfloat16.
	BF16
	// Int8 quantises weights by row and activations by token. Gradients pass straight through the rounding.
	Int8
)

var precisionNames = jsonfile.Names[Precision]{Of: "precision", List: []string{"auto", "f32", "bf16", "int8"}}

func (p Precision) String() string { return precisionNames.Name(p) }

// MarshalText returns the precision's name.
func (p Precision) MarshalText() ([]byte, error) { return precisionNames.Marshal(p) }

// UnmarshalText reads a precision's name.
func (p *Precision) UnmarshalText(text []byte) error { return precisionNames.Unmarshal(p, text) }

// Resolve returns what Auto means on this CPU, and any other precision as it is.
func (p Precision) Resolve() Precision {
	switch {
	case p != Auto:
		return p
	case kernel.Native(kernel.BF16):
		return BF16
	}
	return F32
}

func (p Precision) storage() kernel.Precision {
	return [...]kernel.Precision{F32: kernel.F32, BF16: kernel.BF16, Int8: kernel.Int8}[p.Resolve()]
}

// floatPrecision is the precision of the products that have no quantised weights, such as gradients.
func floatPrecision(weights kernel.Precision) kernel.Precision {
	if weights != kernel.F32 && kernel.Native(kernel.BF16) {
		return kernel.BF16
	}
	return kernel.F32
}
