package kernel

// Precision is the form in which the operands of a product are stored.
type Precision uint8

// The precisions. Sums are always float32, or exact integers.
const (
	F32  Precision = iota
	BF16           // rounded to nearest even; subnormal values become zero
	Int8           // with one scale for each row

	paired // F32, in the form that paired.go describes

	precisions = iota
)

// perWord is the number of values in a 32-bit word. Kernels consume the inner
// dimension a word at a time.
func (p Precision) perWord() int { return [precisions]int{F32: 1, BF16: 2, Int8: 4, paired: 1}[p] }

// scaled reports whether each row has a scale, which the kernels undo.
func (p Precision) scaled() bool { return p == Int8 || p == paired }

func (p Precision) words(k int) int { return ceilDiv(k, p.perWord()) }
