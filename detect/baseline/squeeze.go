package baseline

import (
	"cmp"
	"math"
	"slices"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// FeatureSqueezing (Xu et al., 2018) scores the largest L1 change in the model's probabilities under three squeezers, at ViTGuard's
// settings: seven bits, a 2×2 median, and non-local means. It is also the detect.Restorer that gives those three views.
//
// The median's gradient is exact. The other two pass theirs straight through, as if they changed nothing (BPDA).
type FeatureSqueezing struct{}

// Name implements detect.Detector.
func (FeatureSqueezing) Name() string { return "squeezing" }

func (FeatureSqueezing) String() string { return "7 bits, 2x2 median, non-local means 13-3-4" }

// Score implements detect.Detector.
func (d FeatureSqueezing) Score(e *detect.Evidence) nn.Tensor { return probabilityChange(e, d) }

// Restore implements detect.Restorer.
func (FeatureSqueezing) Restore(t *nn.Tape, x nn.Tensor) nn.Tensor {
	if t.Err() != nil {
		return t.Repeat(x, 3)
	}
	coarse, smooth := t.Empty(x.Shape()...), t.Empty(x.Shape()...)
	const top = 1<<7 - 1
	for i, v := range x.Data {
		coarse.Data[i] = float32(math.RoundToEven(float64(v*top))) / top
	}
	nonLocalMeans(smooth.Data, x.Data, x.Dim(2), x.Dim(1))
	return t.Concat(0, straightThrough(t, coarse, x), median(t, x), straightThrough(t, smooth, x))
}

// straightThrough returns y with the gradient of x.
func straightThrough(t *nn.Tape, y, x nn.Tensor) nn.Tensor {
	return t.Custom(y, func(grad []float32, into [][]float32) {
		for i, g := range grad {
			into[0][i] += g
		}
	}, x)
}

// median takes, as SciPy does, the upper middle of each value and its neighbours above and to the left.
func median(t *nn.Tape, x nn.Tensor) nn.Tensor {
	picks, row := t.Ints(len(x.Data)), 3*x.Dim(2)
	for i := range picks {
		left, up := min(3, i%row/3*3), min(row, i/row*row)
		window := [4]int{i, i - left, i - up, i - up - left}
		slices.SortFunc(window[:], func(a, b int) int { return cmp.Compare(x.Data[a], x.Data[b]) })
		picks[i] = window[2]
	}
	return t.Gather(x.Reshape(len(x.Data), 1), picks).Reshape(x.Shape()...)
}
