package pixels

import (
	"fmt"
	"math"
	"strings"
)

// A Filter is one of Pillow's resampling filters. Its number is not Pillow's: store it by name.
type Filter int

// The filters that checkpoints name. All but Nearest widen with the scale, so shrinking doesn't alias.
const (
	Bilinear Filter = iota
	Bicubic
	Nearest
	Box
	Hamming
	Lanczos
)

// The float64 conversions in these kernels forbid fused multiply-adds, so that every CPU gets the same weights.
var filters = [...]struct {
	name    string
	support float64
	kernel  func(x float64) float64 // called with -support < x <= support only
}{
	Bilinear: {"bilinear", 1, func(x float64) float64 { return 1 - math.Abs(x) }},
	Bicubic:  {"bicubic", 2, cubic},
	Nearest:  {name: "nearest"},
	Box:      {"box", 0.5, func(float64) float64 { return 1 }},
	Hamming:  {"hamming", 1, hamming},
	Lanczos:  {"lanczos", 3, func(x float64) float64 { return sinc(x) * sinc(x/3) }},
}

// cubic is Keys' kernel with a = -0.5.
func cubic(x float64) float64 {
	x = math.Abs(x)
	if x < 1 {
		return float64((float64(1.5*x)-2.5)*x*x) + 1
	}
	return (float64((float64((x-5)*x)+8)*x) - 4) * -0.5
}

func hamming(x float64) float64 {
	const a, b = float64(float32(0.54)), float64(float32(0.46)) // Pillow has them in single precision
	if x == 0 {
		return 1
	}
	return sinc(x) * (a + float64(b*math.Cos(x*math.Pi)))
}

func sinc(x float64) float64 {
	if x == 0 {
		return 1
	}
	x *= math.Pi
	return math.Sin(x) / x
}

func (f Filter) validate() error {
	if f < 0 || int(f) >= len(filters) {
		return fmt.Errorf("unknown resize filter %d", int(f))
	}
	return nil
}

// String returns the filter's name in lower case.
func (f Filter) String() string {
	if f.validate() != nil {
		return fmt.Sprintf("Filter(%d)", int(f))
	}
	return filters[f].name
}

// MarshalText returns the filter's name.
func (f Filter) MarshalText() ([]byte, error) { return []byte(f.String()), f.validate() }

// UnmarshalText reads a filter's name, in any case.
func (f *Filter) UnmarshalText(text []byte) error {
	var names []string
	for i, filter := range filters {
		if strings.EqualFold(string(text), filter.name) {
			*f = Filter(i)
			return nil
		}
		names = append(names, filter.name)
	}
	return fmt.Errorf("unknown resize filter %q: use one of %s", text, strings.Join(names, ", "))
}
