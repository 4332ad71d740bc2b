package attack

import (
	"fmt"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// Colour changes colours alone, as a photo filter does: pixels of one colour all get the same new one, wherever they
// are (after Laidlaw and Feizi, 2019).
type Colour struct {
	Eps float32 `key:"eps"`
	// Levels is the number of points along each side of the cube of colours, between which the map is linear.
	Levels int `key:"levels" help:"the points of colour's map along each channel" min:"2" max:"64"`
	Climb
}

// NewColour returns 30 steps on a map of 16 levels.
func NewColour(eps float32) Colour { return Colour{Eps: eps, Levels: 16, Climb: Climb{Steps: 30}} }

// Goal returns the budget.
func (c Colour) Goal() Goal { return Goal{Eps: c.Eps} }

// Identity names the attack and all its settings.
func (c Colour) Identity() string { return setting.Identity("colour", c) }

// Perturb implements [Attack].
func (c Colour) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if c.Levels < 2 || c.Levels > 64 {
		return fmt.Errorf("the number of levels must be from 2 to 64, not %d", c.Levels)
	}
	if err := LInf.check(c.Eps); err != nil {
		return err
	}
	return c.perturb(t, dst, m, x, y, func(j job) shape {
		render := func(table nn.Tensor) nn.Tensor { return j.within(c.Eps, lookUp(t, table, j.clean)) }
		return shape{values: t.Zeros(c.Levels, c.Levels, c.Levels, 3), render: render}
	})
}

// lookUp reads a table of shape [blue, green, red, 3] at each of an image's colours. Only the table gets a gradient.
func lookUp(t *nn.Tape, table, img nn.Tensor) nn.Tensor {
	n, out := table.Dim(0), t.Zeros(img.Shape()...)
	// each visits the eight entries around each pixel's colour.
	each := func(visit func(pixel, entry int, weight float32)) {
		for i := 0; i < len(img.Data); i += 3 {
			k := cornersAt(img.Data[i]*float32(n-1), img.Data[i+1]*float32(n-1), n, n)
			near, far, share := between(img.Data[i+2]*float32(n-1), n)
			for corner, w := range k.weights() {
				visit(i, 3*n*n*near+k.index[corner], w*(1-share))
				visit(i, 3*n*n*far+k.index[corner], w*share)
			}
		}
	}
	each(func(pixel, entry int, weight float32) { addRGB(out.Data[pixel:], table.Data[entry:], weight) })
	return t.Custom(out, func(grad []float32, into [][]float32) {
		each(func(pixel, entry int, weight float32) { addRGB(into[0][entry:], grad[pixel:], weight) })
	}, table)
}

func addRGB(dst, src []float32, weight float32) {
	dst[0] += weight * src[0]
	dst[1] += weight * src[1]
	dst[2] += weight * src[2]
}
