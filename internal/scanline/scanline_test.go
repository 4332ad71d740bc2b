package scanline

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"
)

// eachPath calls run with the assembly, where there is some, and without it.
func eachPath(run func()) {
	defer func(was bool) { Vectors = was }(Vectors)
	run()
	Vectors = false
	run()
}

func TestAssemblyEqualsGoAndStaysInItsRow(t *testing.T) {
	const margin = 40
	noise := make([]byte, 1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	a, b, c := noise, noise[300:], noise[600:]
	for name, loop := range map[string]struct {
		size int // of the result, in bytes an item
		run  func(dst []byte, n int)
	}{
		"FromYCbCr": {4, func(dst []byte, n int) { FromYCbCr(dst, a[:n], b, c) }},
		"Double":    {2, func(dst []byte, n int) { Double(dst, a[:n], b[:n], 0, n, [2]int32{8, 7}) }},
		"Pack":      {3, func(dst []byte, n int) { Pack(dst, a[:4*n]) }},
		"Unpack":    {4, func(dst []byte, n int) { Unpack(dst[:4*n], a) }},
	} {
		for n := range 70 {
			var results [][]byte
			eachPath(func() {
				dst := bytes.Repeat([]byte{7}, loop.size*n+margin)
				loop.run(dst, n)
				results = append(results, dst)
			})
			if !bytes.Equal(results[0], results[1]) || bytes.Count(results[0][loop.size*n:], []byte{7}) != margin {
				t.Fatalf("%s of %d items:\n%v\n%v", name, n, results[0], results[1])
			}
		}
	}
}

func exactSample(block *Block, steps *[64]int32, x, y int) float64 {
	wave := func(frequency, at int) float64 {
		if frequency == 0 {
			return math.Sqrt(0.125)
		}
		return math.Cos(float64((2*at+1)*frequency)*math.Pi/16) / 2
	}
	sum := 128.0
	for i, c := range block {
		sum += float64(int32(c)*steps[i]) * wave(i%8, x) * wave(i/8, y)
	}
	return min(max(sum, 0), 255)
}

func TestInverseDCTFollowsItsDefinition(t *testing.T) {
	const stride = 170
	rng := rand.New(rand.NewPCG(1, 2))
	var steps [64]int32
	blocks := make([]Block, 20)
	for i := range steps {
		steps[i] = 1 + rng.Int32N(9)
		for j := range blocks {
			if rng.IntN(20) <= j {
				blocks[j][i] = int16(rng.IntN(41) - 20)
			}
		}
	}
	var results [][]byte
	eachPath(func() {
		dst := make([]byte, 8*stride)
		if !InverseDCT(dst, stride, blocks, &steps) {
			t.Error("ordinary blocks are called too large")
		}
		results = append(results, dst)
	})
	if !bytes.Equal(results[0], results[1]) {
		t.Error("the assembly differs from Go")
	}
	for i := range 64 * len(blocks) {
		block, x, y := i/64, i%8, i/8%8
		got, want := results[0][y*stride+8*block+x], exactSample(&blocks[block], &steps, x, y)
		if math.Abs(float64(got)-want) > 1 {
			t.Fatalf("block %d has %d at (%d,%d), want %.1f", block, got, x, y, want)
		}
	}
}

func TestInverseDCTReportsOverflow(t *testing.T) {
	// The second pair overflows only between the passes. The third wraps round to zero within the first.
	for _, c := range [][2]int32{{-32768, 1}, {2500, 2}, {1 << 14, 1 << 15}} {
		for i := range 64 {
			var steps [64]int32
			blocks := make([]Block, 2)
			blocks[0][i], steps[i] = int16(c[0]), c[1]
			eachPath(func() {
				if InverseDCT(make([]byte, 128), 16, blocks, &steps) {
					t.Errorf("%d times %d at %d is accepted", c[0], c[1], i)
				}
			})
		}
	}
}
