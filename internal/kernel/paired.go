package kernel

import "math"

// AMD's cores have adders that stand idle beside the multipliers in an ordinary product. Winograd's inner product (1968)
// gives them work:
//
//	a0·w0 + a1·w1 = (a0 + w1)(a1 + w0) - a0·a1 - w0·w1
//
// The last two terms belong to one operand each, so their sums are found once for a row. The kernels take some pairs of
// inputs like this and the rest plainly, which keeps both kinds of unit busy. Every other pair has its signs reversed, so
// that those terms cancel in a row of positive values, rather than grow and take digits from the sum.
//
// The additions would round the smaller operand away, so each row is scaled to about one length, by a power of two.
// This is its logarithm. Rows of weights are shorter, so scaling loses none of their bits.
const pairedLength = 6

// A pairing says which inputs a path's kernels pair: the first two in each half of a group.
type pairing struct {
	least        int // inputs and outputs in a product that gains
	group        int
	signs        []float32                          // of x[i]·x[i+1] in what the kernels add, for a block
	neighbourDot func(factors, x []float32) float32 // the sum of factors[i]·x[i]·x[i+1]
}

// extraTerms returns what one block of a row adds to each of its products. A last, short group has no pairs.
func (p *pairing) extraTerms(x []float32) float32 {
	whole := len(x) - len(x)%p.group
	if whole == 0 {
		return 0
	}
	return p.neighbourDot(p.signs[:whole-1], x)
}

// balance scales src into dst, and returns the factor that undoes it: 0 for a row of zeros. It leaves the extra terms of
// each block in a column of extras.
func balance(dst, src []float32, extras Matrix, column int) (scale float32) {
	const mostShift = 126
	length := rowLength(src)
	_, exponent := math.Frexp(length)
	shift := min(max(exponent-pairedLength, -mostShift), mostShift)
	active.scale(dst, src, powerOfTwo(-shift))
	for block := range extras.Rows {
		x := dst[block*blockWords : min((block+1)*blockWords, len(dst))]
		extras.Row(block)[column] = active.pairing.extraTerms(x)
	}
	if length == 0 {
		return 0
	}
	return powerOfTwo(shift)
}

func powerOfTwo(exponent int) float32 { return math.Float32frombits(uint32(exponent+127) << 23) }

// rowLength returns the Euclidean length of x. The gradient of a confident model can be too small to square in float32.
func rowLength(x []float32) float64 {
	squares := float64(active.dot(x, x))
	if squares > 0x1p-100 && squares < 0x1p100 {
		return math.Sqrt(squares)
	}
	squares = 0
	for _, v := range x {
		squares += float64(v) * float64(v)
	}
	return math.Sqrt(squares)
}
