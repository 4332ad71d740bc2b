package nn

import (
	"math"
	"slices"
	"testing"
)

func TestInit(t *testing.T) {
	read := func(src Source, name string, offset, n int, shape ...int) []float32 {
		dst := make([]float32, n)
		if err := src.Check(name, shape); err != nil {
			t.Fatal(err)
		}
		if err := src.Read(name, offset, dst); err != nil {
			t.Fatal(err)
		}
		return dst
	}
	whole := read(Init(1, FanIn), "a.weight", 0, 20000, 200, 100)
	wantClose(t, "a read from the middle", whole[1000:3100], read(Init(1, FanIn), "a.weight", 1000, 2100, 200, 100), 0)
	if slices.Equal(whole[:8], read(Init(2, FanIn), "a.weight", 0, 8, 200, 100)) ||
		slices.Equal(whole[:8], read(Init(1, FanIn), "b.weight", 0, 8, 200, 100)) || slices.Equal(whole[:8], whole[initRun:][:8]) {
		t.Error("another seed, name or place gave the same values")
	}
	const truncated = 0.8796 // the deviation of a standard normal that is cut off at ±2
	for deviation, values := range map[float64][]float32{0.1: whole, 0.5: read(Init(1, 0.5), "a.weight", 0, 20000, 200, 100)} {
		squares := 0.0
		for _, v := range values {
			squares += float64(v * v)
		}
		got := math.Sqrt(squares / float64(len(values)))
		if math.Abs(got/deviation-truncated) > 0.02 || float64(slices.Max(values)) > 2*deviation {
			t.Errorf("deviation %g gave %g, and values up to %g", deviation, got, slices.Max(values))
		}
	}
	wantClose(t, "a bias", []float32{0, 0}, read(Init(1, 0.5), "a.bias", 0, 2, 2), 0)
	wantClose(t, "a gain", []float32{1, 1}, read(Init(1, 0.5), "norm.weight", 0, 2, 2), 0)
}
