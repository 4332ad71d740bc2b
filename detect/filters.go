package detect

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/vitshield/vitshield/nn"
)

// Stored fits depend on every number in this file.

// filters holds spectrum's fixed layers: from a block to its waves, and from one colour's squared waves to its bands, and to
// its pairs of waves.
type filters struct{ waves, bands, detail nn.Linear }

const blockSize = 3 * blockArea

var loadFilters = sync.OnceValues(func() (*filters, error) {
	var ps nn.Params
	f := &filters{
		waves:  nn.Linear{Weight: ps.ExactMatrix("waves", blockSize, blockSize)},
		bands:  nn.Linear{Weight: ps.ExactMatrix("bands", bands, blockArea)},
		detail: nn.Linear{Weight: ps.ExactMatrix("detail", wavePairs, blockArea)},
	}
	return f, ps.Load(context.Background(), tables{
		"waves": waveTable(),
		"bands": meanTable(bands, bandOf, func(float64) float64 { return 1 }),
		// A photograph's energy falls about as fast as this rises.
		"detail": meanTable(wavePairs, pairOf, func(f float64) float64 { return (f / 6) * (f / 6) * (f / 6) }),
	}, nn.LoadOptions{Precision: nn.F32})
})

// tables is an nn.Source of computed weights.
type tables map[string][]float32

func (tables) Check(string, []int) error { return nil }

func (ts tables) Read(name string, offset int, dst []float32) error {
	copy(dst, ts[name][offset:])
	return nil
}

// place splits an index into a block's values, or into its waves.
func place(i int) (channel, down, across int) {
	return i / (blockArea), i / blockSide % blockSide, i % blockSide
}

// waveTable is the orthonormal cosine transform over rows, columns and channels. Over channels it gives brightness, red against
// blue, and green against both.
func waveTable() []float32 {
	cosine := func(wave, at, n int) float64 {
		return math.Sqrt(float64(min(wave+1, 2))/float64(n)) * math.Cos(math.Pi*float64(wave)*(float64(at)+0.5)/float64(n))
	}
	table := make([]float32, blockSize*blockSize)
	for i := range table {
		colour, u, v := place(i / blockSize)
		channel, y, x := place(i % blockSize)
		table[i] = float32(cosine(colour, channel, 3) * cosine(u, y, blockSide) * cosine(v, x, blockSide))
	}
	return table
}

// bandOf gives slanted waves six rings of rising frequency. Upright and level stripes get a low and a high band each.
func bandOf(u, v int) int {
	switch {
	case u == 0:
		return 6 + 2*(v/4)
	case v == 0:
		return 7 + 2*(u/4)
	}
	ring, _ := slices.BinarySearch([]float64{1.5, 2.5, 3.7, 5.2, 7.2}, math.Hypot(float64(u), float64(v)))
	return ring
}

func pairOf(u, v int) int { return max(u, v)*(max(u, v)+1)/2 + min(u, v) - 1 }

// meanTable takes a weighted mean of the waves in each group, leaving out the flat one.
func meanTable(groups int, groupOf func(u, v int) int, weight func(frequency float64) float64) []float32 {
	table, sizes := make([]float32, groups*blockArea), make([]float32, groups)
	for wave := 1; wave < blockArea; wave++ {
		_, u, v := place(wave)
		table[groupOf(u, v)*blockArea+wave] = float32(weight(math.Hypot(float64(u), float64(v))))
		sizes[groupOf(u, v)]++
	}
	for i := range table {
		table[i] /= sizes[i/blockArea]
	}
	return table
}
