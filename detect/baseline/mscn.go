package baseline

import (
	"math"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// The histogram's bins are centred on −2, −1.95, ..., 2.
const bins, binWidth = 81, 0.05

// mscnHistogram returns the share of an image's MSCN coefficients in each bin. Counts have no gradient, so it takes that of a
// histogram in which each coefficient is shared between its two nearest bins.
func mscnHistogram(e *detect.Evidence) nn.Tensor {
	t := e.Tape
	coefficients, histogram := mscn(t, e.Input), t.Zeros(bins)
	n := float32(len(coefficients.Data))
	for _, c := range coefficients.Data {
		if at := c/binWidth + bins/2.0; at >= 0 && at < bins {
			histogram.Data[int(at)]++
		}
	}
	for i := range histogram.Data {
		histogram.Data[i] /= n
	}
	return t.Custom(histogram, func(grad []float32, into [][]float32) {
		for i, c := range coefficients.Data {
			if at := c/binWidth + (bins-1)/2; at >= 0 && at < bins-1 {
				into[0][i] += (grad[int(at)+1] - grad[int(at)]) / (binWidth * n)
			}
		}
	}, coefficients)
}

// mscn returns the mean-subtracted, contrast-normalised coefficients of the grey image: [1,H,W].
func mscn(t *nn.Tape, x nn.Tensor) nn.Tensor {
	grey, down, across := t.Dot(x, nn.FromSlice([]float32{0.299, 0.587, 0.114}, 3)), window(x.Dim(1)), window(x.Dim(2))
	blur := func(x nn.Tensor) nn.Tensor { return t.Resample(t.Resample(x, 1, down), 2, across) }
	mean := blur(grey)
	deviation := t.Sqrt(abs(t, t.Sub(blur(t.Mul(grey, grey)), t.Mul(mean, mean))))
	return t.Div(t.Sub(grey, mean), t.Shift(deviation, 1.0/255))
}

// window is a Gaussian of seven taps and deviation 7/6 over n samples, with zeros beyond them.
func window(n int) pixels.Taps {
	const radius, size = 3, 7
	var bell [size]float64
	sum := 0.0
	for i := range bell {
		bell[i] = math.Exp(-math.Pow(float64(i-radius)*6/size, 2) / 2)
		sum += bell[i]
	}
	taps := pixels.Taps{Weights: make([]float32, n*size), Stride: size}
	for i := range n {
		lo, hi := max(0, i-radius), min(n, i+radius+1)
		taps.Start, taps.Count = append(taps.Start, lo), append(taps.Count, hi-lo)
		for j := lo; j < hi; j++ {
			taps.Weights[i*size+j-lo] = float32(bell[j-i+radius] / sum)
		}
	}
	return taps
}
