package kernel

import (
	"math"
	"slices"
)

// minScale is the smallest scale whose inverse is safely finite. Rows with less
// range count as zero.
const minScale = 0x1p-120

// A rowRange spans a row's values and zero. One end at least is not finite if any value is not.
type rowRange struct{ lo, hi float32 }

// A grid takes a value v to the integer round(min(v*inverse, limit)) + zero.
type grid struct {
	inverse, limit float32
	zero           int32
}

// A quantizer takes each step for all of its rows before the next, so that the CPU works on several rows at once.
type quantizer struct {
	ranges []rowRange
	grids  []grid
}

// QuantizeRow quantises weights as [Packed.SetRows] does: src[i] is about
// scale*dst[i], with dst[i] in [-127, 127]. The scale has 16 significant bits,
// so those products are exact, and quantising them gives the same integers and
// scale again. The scale is NaN if any value is not finite.
func QuantizeRow(dst []int8, src []float32) (scale float32) {
	return new(quantizer).weights(dst, src, 0)
}

// weights is QuantizeRow, with integers that span reach if the row itself doesn't.
func (q *quantizer) weights(dst []int8, row []float32, reach float32) (scale float32) {
	q.measure(vector(row))
	reach = max(reach, -q.ranges[0].lo, q.ranges[0].hi)
	scale, inverse := invert(math.Float32frombits(math.Float32bits(reach/127) &^ 0xff))
	q.grids[0] = grid{inverse, 127, 0}
	q.round(dst, 0, vector(row))
	return scale
}

// activations uses all 8 bits: a value in row i is about scales[i] times its integer less zeros[i].
func (q *quantizer) activations(dst []int8, stride int, src Matrix, scales []float32, zeros []int32, unsigned bool) {
	q.measure(src)
	for i, r := range q.ranges {
		scale, inverse := invert(float32((float64(r.hi) - float64(r.lo)) / 255))
		var zero int32
		if inverse != 0 {
			zero = int32(math.RoundToEven(float64(-r.lo * inverse)))
		}
		limit := float32(255 - zero)
		if !unsigned {
			zero -= 128
		}
		scales[i], zeros[i], q.grids[i] = scale, zero, grid{inverse, limit, zero}
	}
	q.round(dst, stride, src)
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

func (q *quantizer) measure(src Matrix) {
	q.ranges = slices.Grow(q.ranges[:0], src.Rows)[:src.Rows]
	q.grids = slices.Grow(q.grids[:0], src.Rows)[:src.Rows]
	if src.empty() {
		clear(q.ranges)
		return
	}
	raceRead(src)
	active.bounds(q.ranges, src)
}

func (q *quantizer) round(dst []int8, stride int, src Matrix) {
	if src.empty() {
		return
	}
	dst = dst[: (src.Rows-1)*stride+src.Cols : len(dst)]
	whole := src.Cols &^ (active.lanes - 1)
	if whole > 0 {
		active.quantize(dst, stride, src.Slice(0, src.Rows, 0, whole), q.grids)
	}
	if whole < src.Cols {
		quantizeGo(dst[whole:], stride, src.Slice(0, src.Rows, whole, src.Cols), q.grids)
	}
}
