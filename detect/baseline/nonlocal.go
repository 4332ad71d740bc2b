package baseline

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// ViTGuard's settings: a search window of 13, a patch of 3 and a strength of 4.
const (
	searchRadius = 6
	strength     = 4
	border       = searchRadius + 1
)

// nonLocalMeans follows OpenCV's fastNlMeansDenoisingColored: in 8-bit Lab, lightness and colour are denoised apart.
func nonLocalMeans(dst, src []float32, width, height int) {
	stride := width + 2*border
	var padded [3][]int32
	for y := range height + 2*border {
		for x := range stride {
			for c, v := range toLab(src[3*(mirror(y-border, height)*width+mirror(x-border, width)):]) {
				padded[c] = append(padded[c], v)
			}
		}
	}
	lab := append(denoise(padded[:1], width, height), denoise(padded[1:], width, height)...)
	for i := range width * height {
		fromLab(dst[3*i:], lab[0][i], lab[1][i], lab[2][i])
	}
}

// mirror reflects an index into 0 to n−1, without repeating the edge.
func mirror(i, n int) int {
	period := max(1, 2*n-2)
	i = (i%period + period) % period
	return min(i, period-i)
}

// denoise averages the pixels around each one, weighted by how alike their 3×3 patches are. The planes have a border.
func denoise(planes [][]int32, width, height int) [][]float64 {
	// OpenCV rounds a patch's squared distance down to a multiple of 16, and drops weights under a thousandth.
	var weights []float64
	for w := 1.0; w >= 1e-3; w = math.Exp(-float64(16*len(weights)) / float64(9*strength*strength*len(planes))) {
		weights = append(weights, w)
	}
	stride, sums, total := width+2*border, make([][]float64, len(planes)), make([]float64, width*height)
	for c := range sums {
		sums[c] = make([]float64, width*height)
	}
	squares := make([]int32, len(planes[0]))
	first := searchRadius*stride + searchRadius
	for shift := range (2*searchRadius + 1) * (2*searchRadius + 1) {
		offset := shift/(2*searchRadius+1)*stride + shift%(2*searchRadius+1) - first
		clear(squares)
		for _, plane := range planes {
			for i := first; i < len(plane)-first; i++ {
				d := plane[i] - plane[i+offset]
				squares[i] += d * d
			}
		}
		for y := range height {
			at := (y+border)*stride + border
			column := func(x int) int32 { return squares[at+x-stride] + squares[at+x] + squares[at+x+stride] }
			left, middle := column(-1), column(0)
			for x := range width {
				right := column(x + 1)
				if bin := int(left+middle+right) / 16; bin < len(weights) {
					total[y*width+x] += weights[bin]
					for c, plane := range planes {
						sums[c][y*width+x] += weights[bin] * float64(plane[at+x+offset])
					}
				}
				left, middle = middle, right
			}
		}
	}
	for _, sum := range sums {
		for i := range sum {
			sum[i] = math.Round(sum[i] / total[i])
		}
	}
	return sums
}

// toXYZ maps RGB, which OpenCV takes as linear here, to XYZ over the D65 white point.
var toXYZ = mat.NewDense(3, 3, []float64{
	0.412453 / 0.950456, 0.357580 / 0.950456, 0.180423 / 0.950456,
	0.212671, 0.715160, 0.072169,
	0.019334 / 1.088754, 0.119193 / 1.088754, 0.950227 / 1.088754,
})

var fromXYZ = func() *mat.Dense {
	var inverse mat.Dense
	_ = inverse.Inverse(toXYZ) // it is far from singular
	return &inverse
}()

func transform(m *mat.Dense, v [3]float64) (out [3]float64) {
	for i := range out {
		row := m.RawRowView(i)
		out[i] = row[0]*v[0] + row[1]*v[1] + row[2]*v[2]
	}
	return out
}

// Below the knee, Lab's cube root gives way to a line.
const knee, kneeSlope, kneeOffset = 0.008856, 7.787, 16.0 / 116

func toLab(rgb []float32) [3]int32 {
	eightBits := func(v float32) float64 { return math.Round(255*float64(v)) / 255 }
	f := transform(toXYZ, [3]float64{eightBits(rgb[0]), eightBits(rgb[1]), eightBits(rgb[2])})
	for i, v := range f {
		v = math.Round(v*8*255) / (8 * 255) // the steps of OpenCV's table
		if f[i] = kneeSlope*v + kneeOffset; v > knee {
			f[i] = math.Cbrt(v)
		}
	}
	level := func(v float64) int32 { return int32(math.Round(v)) }
	return [3]int32{level((116*f[1] - 16) * 2.55), level(500*(f[0]-f[1]) + 128), level(200*(f[1]-f[2]) + 128)}
}

func fromLab(rgb []float32, l, a, b float64) {
	y := (l/2.55 + 16) / 116
	xyz := [3]float64{y + (a-128)/500, y, y - (b-128)/200}
	for i, f := range xyz {
		if xyz[i] = f * f * f; xyz[i] <= knee {
			xyz[i] = (f - kneeOffset) / kneeSlope
		}
	}
	for i, v := range transform(fromXYZ, xyz) {
		rgb[i] = float32(math.Floor(min(max(255*v+1.0/32, 0), 255)) / 255) // OpenCV truncates, from twelve bits
	}
}
