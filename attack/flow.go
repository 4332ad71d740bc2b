package attack

import (
	"errors"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// Flow adds nothing to an image, but moves its pixels a little along a smooth field (after Xiao et al., 2018).
type Flow struct {
	// Shift bounds the move along each axis, in pixels of the model's input.
	Shift float32 `key:"shift" help:"how far flow may move a pixel, in pixels of the model's input"`
	Cells int     `key:"cells" min:"1"`
	Climb
}

// NewFlow returns 20 steps on a grid of 28 cells.
func NewFlow(shift float32) Flow { return Flow{Shift: shift, Cells: 28, Climb: Climb{Steps: 20}} }

// Validate refuses settings that are out of range.
func (f Flow) Validate() error {
	return errors.Join(positive("the shift", f.Shift), positive("the number of cells", f.Cells))
}

// Identity names the attack and all its settings.
func (f Flow) Identity() string { return setting.Identity("flow", f) }

// Perturb implements [Attack].
func (f Flow) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if err := f.Validate(); err != nil {
		return err
	}
	return f.perturb(t, dst, m, x, y, func(j job) shape {
		render := func(values nn.Tensor) nn.Tensor {
			field := j.enlarge(t.Scale(values, f.Shift*float32(j.pixel())), pixels.Bilinear)
			return displace(t, j.clean, field)
		}
		return shape{values: j.grid(f.Cells, 2), render: render}
	})
}

// displace reads each pixel of one image from its own place plus an offset, of which field holds an x and a y. Only
// the field gets a gradient.
func displace(t *nn.Tape, img, field nn.Tensor) nn.Tensor {
	height, width, out := img.Dim(1), img.Dim(2), t.Empty(img.Shape()...)
	if t.Err() != nil {
		return out
	}
	at := func(pixel int) corners {
		return cornersAt(float32(pixel%width)+field.Data[2*pixel], float32(pixel/width)+field.Data[2*pixel+1], width, height)
	}
	for pixel := range height * width {
		k := at(pixel)
		for c := range 3 {
			out.Data[3*pixel+c] = k.value(img.Data[c:])
		}
	}
	return t.Custom(out, func(grad []float32, into [][]float32) {
		for pixel := range height * width {
			k := at(pixel)
			for c := range 3 {
				dx, dy := k.slopes(img.Data[c:])
				into[0][2*pixel] += grad[3*pixel+c] * dx
				into[0][2*pixel+1] += grad[3*pixel+c] * dy
			}
		}
	}, field)
}
