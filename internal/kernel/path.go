package kernel

import (
	"fmt"
	"os"
	"strings"
	"sync"
)

// pathVariable caps the path, which is otherwise the fastest that the CPU has.
// From the slowest, the names are portable, then avx2, avxvnni, avx512f,
// avx512vnni, avx512 (with BF16) and amx on amd64, or neon and neondot on arm64.
const pathVariable = "VITSHIELD_KERNEL"

// A path is the table of routines for one instruction set.
type path struct {
	name      string
	supported bool // by this CPU
	vectorRoutines
	multipliers [precisions]multiplier // those for BF16 and paired are absent where the CPU lacks the means

	// withoutTiles, on the path for AMX, stands in for it if the operating system refuses the tiles.
	withoutTiles *path
	// slowBF16 means that the products in bf16 take longer than those in float32.
	slowBF16 bool

	roundRows func(dst, src Matrix) // to bf16; a word holds neighbours in a row
	pairRows  func(dst, src Matrix) // to bf16; a word holds neighbours in a column

	pairing *pairing // where there are paired kernels
}

// vectorRoutines are the routines that need nothing but float32 vectors. None
// accepts an empty operand. Their twins in portable.go say what they compute.
type vectorRoutines struct {
	lanes int // float32 values in a vector

	transpose     func(dst, src Matrix) // src has whole vectors of rows, and columns in fours
	widen         func(dst, src Matrix)
	bounds        func(ranges []rowRange, src Matrix)
	quantize      func(dst []int8, stride int, src Matrix, grids []grid) // whole vectors only
	sumBytes      func(words []float32) int32
	softmax       func(dst, src Matrix, scale float32)
	softmaxBack   func(dst, probs, grad Matrix, scale float32)
	layerNorm     func(dst, src Matrix, gain, bias []float32, eps float32)
	layerNormBack func(dst, src, grad Matrix, gain []float32, eps float32)
	gelu          func(dst, src Matrix)
	geluBack      func(dst, src, grad Matrix)
	relu          func(dst, src Matrix)
	reluBack      func(dst, src, grad Matrix)
	swish         func(dst, src Matrix, a, b float32)
	swishBack     func(dst, src, grad Matrix, a, b float32)
	larger        func(dst, a, b []float32)
	clamp         func(dst, x []float32, lo, hi float32)
	stepBySign    func(x, grad, centre []float32, size, radius float32)
	add, sub, mul func(dst, a, b []float32)
	scale, axpy   func(dst, x []float32, a float32)
	dot           func(a, b []float32) float32

	scaleWhere, scaleWhereAdd func(dst, plus Matrix, bits []uint64, laneBits []uint32, factor float32)
}

// A multiplier is the family of micro-kernels for one precision.
type multiplier struct {
	kernels  []func(*stripJob) // kernel i is (i+1)*tileColumns wide; the last spans a strip
	peak     func(words int)   // a whole tile's arithmetic alone: the benchmarks' yardstick
	tiles    tileSummer        // if set, the kernels only finish what it starts
	spills   *spillRoutines    // if set, the kernels sum in 16 bits, and these multiply what is too large for that
	unsigned bool              // int8 activations are stored with 128 added
}

// strip is the number of outputs whose weights are interleaved in a Packed.
func (m *multiplier) strip() int { return tileColumns * len(m.kernels) }

// multiplier returns the kernels that serve prec.
func (p *path) multiplier(prec Precision) *multiplier {
	return &p.serving(prec).multipliers[p.arithmetic(prec)]
}

// serving returns the path that multiplies at prec. Permission for the tiles changes how the whole process takes
// signals, so it isn't asked for until a product needs them.
func (p *path) serving(prec Precision) *path {
	if (prec == BF16 || prec == Int8) && p.withoutTiles != nil && !tilesAllowed() {
		return p.withoutTiles
	}
	return p
}

var tilesAllowed = sync.OnceValue(allowTiles)

// arithmetic returns the precision at which weights stored as prec are multiplied.
func (p *path) arithmetic(prec Precision) Precision {
	if p.multipliers[prec].kernels == nil {
		return F32
	}
	return prec
}

// available reports whether the path in use can multiply at prec.
func available(prec Precision) bool { return prec != paired || active.arithmetic(prec) == prec }

var (
	paths           = append([]path{portable}, assemblyPaths()...) // slowest first
	active, errPath = choosePath(paths, os.Getenv(pathVariable))
)

// choosePath returns the fastest supported path that is no faster than the one
// named limit.
func choosePath(paths []path, limit string) (*path, error) {
	var best *path
	var names []string
	for i, p := range paths {
		if p.supported {
			best = &paths[i]
		}
		if strings.EqualFold(p.name, limit) {
			return best, nil
		}
		names = append(names, p.name)
	}
	if limit != "" {
		return best, fmt.Errorf("%s is %q: want one of %s", pathVariable, limit, strings.Join(names, ", "))
	}
	return best, nil
}

// Native reports whether the path in use has instructions that make products at p faster than in float32.
// Every precision gives an answer on every path.
func Native(p Precision) bool {
	if p == BF16 && active.serving(p).slowBF16 {
		return false
	}
	return p == F32 || active.name != portable.name && active.arithmetic(p) == p
}
