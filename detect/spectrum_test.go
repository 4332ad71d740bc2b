package detect

import (
	"math"
	"testing"

	"github.com/vitshield/vitshield/nn"
)

// The wanted values are from SciPy's orthonormal dctn over each whole block's channels, rows and columns.
func TestSpectrumMatchesSciPy(t *testing.T) {
	tape := nn.NewTape(t.Context())
	img := tape.Empty(1, 36, 40, 3)
	for i := range img.Data {
		x, y, channel := i/3%40, i/120, i%3
		img.Data[i] = float32(byte(x*(3+2*channel)+y*y/(2+channel))) / 255
	}
	got := spectrum(tape, img).Data
	for i, want := range map[int]float64{
		0: 1.2529, 14: 1.2530, 29: -0.4809, 30: 9.5359, 36: 9.1033, 45: 6.0399, 59: 7.3807,
		60: 0.6499, 75: 0.4331, 89: 0.5043, 90: -3.7748, 99: -4.0819, 100: 23.4898, 104: 20.3251,
		109: 19.7716, 110: 2.8296, 111: -1.8718, 144: -0.3474, 160: 0.1687, 214: -0.7474,
	} {
		if math.Abs(float64(got[i])-want) > 1e-3 {
			t.Errorf("feature %d is %.4f, want %.4f", i, got[i], want)
		}
	}
}
