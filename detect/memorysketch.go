package detect

import "github.com/vitshield/vitshield/nn"

const (
	sketchSide = 8
	// sketchTolerance is the largest root-mean-square difference between the sketches of near copies, in levels of 255.
	// Any two images within 8/255 of a third are that close.
	sketchTolerance = 16
)

// A sketch is the mean colours of a coarse grid over the model's input, less their own mean, in levels of 255.
type sketch [sketchSide * sketchSide * 3]int16

func sketchOf(x nn.Tensor) (s sketch) {
	height, width := x.Dim(1), x.Dim(2)
	var cells [len(s)]float32
	var means [3]float32
	for cell := range sketchSide * sketchSide {
		top, bottom := sketchSpan(cell/sketchSide, height)
		left, right := sketchSpan(cell%sketchSide, width)
		colour := cells[3*cell:][:3]
		for y := top; y < bottom; y++ {
			for i := 3 * (y*width + left); i < 3*(y*width+right); i += 3 {
				colour[0] += x.Data[i]
				colour[1] += x.Data[i+1]
				colour[2] += x.Data[i+2]
			}
		}
		for c := range colour {
			colour[c] *= 255 / float32((bottom-top)*(right-left))
			means[c] += colour[c] / (sketchSide * sketchSide)
		}
	}
	for i, level := range cells {
		s[i] = int16(level - means[i%3])
	}
	return s
}

// sketchSpan returns the pixels of a cell along one side. It is never empty.
func sketchSpan(cell, pixels int) (first, end int) {
	first = cell * pixels / sketchSide
	return first, max(first+1, (cell+1)*pixels/sketchSide)
}

func (s *sketch) near(other *sketch) bool {
	squares := 0
	for i := range s {
		difference := int(s[i] - other[i])
		squares += difference * difference
	}
	return squares <= sketchTolerance*sketchTolerance*len(s)
}
