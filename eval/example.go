package eval

import (
	"errors"
	"image"

	"github.com/vitshield/vitshield/pixels"
)

// examples shows one success of each attack.
func (r *run) examples() (examples []Example, _ error) {
	for i, t := range r.trials {
		if fooled := t.fooled(); len(fooled) > 0 && r.Examples {
			// The choice moves on with each attack, so that the examples differ, and owes nothing to the verdict.
			example, err := r.example(t.title(), fooled[i%len(fooled)])
			if err != nil {
				return nil, err
			}
			examples = append(examples, example)
		}
	}
	return examples, nil
}

// example shows an attempt as the model sees it, so its size doesn't grow with the user's files.
func (r *run) example(name string, a attempt) (Example, error) {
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
	flagged := r.flags(r.guards[0], a.attacked, r.rates[0])
	return Example{name, r.shown(a.clean), info.ClassName(a.clean.label), info.ClassName(a.answer), flagged,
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
