package kernel

import "math"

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

// minScale is the smallest scale whose inverse is safely finite. Rows with less
// range count as zero.
const minScale = 0x1p-120

// QuantizeRow quantises weights as [Packed.SetRows] does: src[i] is about
// scale*dst[i], with dst[i] in [-127, 127]. The scale has 16 significant bits,
// so those products are exact, and quantising them gives the same integers and
// scale again. The scale is NaN if any value is not finite.
func QuantizeRow(dst []int8, src []float32) (scale float32) {
	lo, hi := bounds(src)
	scale = math.Float32frombits(math.Float32bits(max(-lo, hi)/127) &^ 0xff)
	scale, inverse := invert(scale)
	quantize(dst, src, inverse, 127, 0)
	return scale
}

// quantizeActivations uses all 8 bits: src[i] is about scale*(dst[i]-zero).
func quantizeActivations(dst []int8, src []float32, unsigned bool) (scale float32, zero int32) {
	lo, hi := bounds(src)
	scale, inverse := invert(float32((float64(hi) - float64(lo)) / 255))
	if inverse != 0 {
		zero = int32(math.RoundToEven(float64(-lo * inverse)))
	}
	limit := float32(255 - zero)
	if !unsigned {
		zero -= 128
	}
	quantize(dst, src, inverse, limit, zero)
	return scale, zero
}

// invert returns the scale to keep and its inverse, which is 0 for a row that
// cannot be quantised.
func invert(scale float32) (kept, inverse float32) {
	switch {
	case scale < minScale:
		return 0, 0
	case scale <= math.MaxFloat32:
		return scale, 1 / scale
	}
	return float32(math.NaN()), 0
}

// bounds returns the range of x and zero. One end at least is not finite if any
// value is not.
func bounds(x []float32) (lo, hi float32) {
	if len(x) == 0 {
		return 0, 0
	}
	raceRead(vector(x))
	return active.bounds(x)
}

func quantize(dst []int8, x []float32, inverse, limit float32, zero int32) {
	dst = dst[:len(x):len(dst)]
	if inverse == 0 {
		clear(dst)
		return
	}
	whole := len(x) &^ (active.lanes - 1)
	if whole > 0 {
		active.quantize(dst, x[:whole], inverse, limit, zero)
	}
	quantizeGo(dst[whole:], x[whole:], inverse, limit, zero)
}
