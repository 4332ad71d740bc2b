package eval

import (
	"errors"
	"image"

	"github.com/vitshield/vitshield/pixels"
)

// example shows an attempt as the model sees it, so its size doesn't grow with the user's files.
func (r *run) example(name string, a attempt, flagged bool) (Example, error) {
	info := r.Model.Info()
	images, err := openAll([]picture{a.clean, a.attacked})
	if err != nil {
		return Example{}, err
	}
	clean, errClean := info.Preprocess.Apply(images[0])
	attacked, errAttacked := info.Preprocess.Apply(images[1])
	if err := errors.Join(errClean, errAttacked); err != nil {
		return Example{}, err
	}
	return Example{name, a.clean.path, info.ClassName(a.clean.label), info.ClassName(a.answer), flagged,
		clean.Round(), attacked.Round(), change(clean, attacked)}, nil
}

func change(before, after *pixels.Image) image.Image {
	out := &pixels.Image{Pix: make([]float32, len(before.Pix)), Width: before.Width, Height: before.Height}
	largest := float32(1.0 / 255)
	for i := range out.Pix {
		out.Pix[i] = after.Pix[i] - before.Pix[i]
		largest = max(largest, out.Pix[i], -out.Pix[i])
	}
	for i, v := range out.Pix {
		out.Pix[i] = 0.5 + v/(2*largest)
	}
	return out.Round()
}
