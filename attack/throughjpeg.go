package attack

import (
	"errors"
	"image"
	"image/draw"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// ThroughJPEG is an attack that is made to be saved as a JPEG file. Each step saves the image, asks the model about
// what is read back, and passes the gradient through the codec as if it changed nothing. [Run] returns the saved image.
type ThroughJPEG struct {
	// Eps is the budget before saving.
	Eps     float32 `key:"eps"`
	Quality int     `key:"quality" help:"the JPEG quality that jpeg-pgd attacks through, and saves at" min:"1" max:"100"`
	Climb
}

// NewThroughJPEG returns 20 steps through a quality of 75.
func NewThroughJPEG(eps float32) ThroughJPEG {
	return ThroughJPEG{Eps: eps, Quality: 75, Climb: Climb{Steps: 20}}
}

// Goal returns the budget.
func (a ThroughJPEG) Goal() Goal { return Goal{Eps: a.Eps} }

// Saving returns the quality.
func (a ThroughJPEG) Saving() Saving { return Saving{JPEG: a.Quality} }

// Identity names the attack and all its settings.
func (a ThroughJPEG) Identity() string { return setting.Identity("jpeg-pgd", a) }

// Perturb implements [Attack]. It gives the image as it is before saving.
func (a ThroughJPEG) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if err := errors.Join(LInf.check(a.Eps), positive("the quality", a.Quality), a.Saving().Validate()); err != nil {
		return err
	}
	return a.perturb(t, dst, m, x, y, func(j job) shape {
		return shape{
			values: t.Zeros(j.clean.Shape()...),
			render: func(values nn.Tensor) nn.Tensor { return j.within(a.Eps, values) },
			seen:   func(canvas nn.Tensor) nn.Tensor { return j.readBack(canvas, a.Saving()) },
		}
	})
}

// readBack returns a canvas as it is after a saving that keeps its size, with a gradient that passes straight through.
func (j job) readBack(canvas nn.Tensor, s Saving) nn.Tensor {
	file := image.NewRGBA(image.Rect(0, 0, canvas.Dim(2), canvas.Dim(1)))
	roundInto(file, canvas.Data)
	saved, _, err := s.apply(j.framed(file), j.t.Rand()) // a codec's blocks start at the frame's corner
	if err != nil {
		j.t.Fail(err)
		return canvas
	}
	draw.Draw(file, file.Rect, saved, j.crop.Min, draw.Src)
	return straightThrough(j.t, nn.FromSlice(pixels.FromImage(file).Pix, canvas.Shape()...), canvas)
}
