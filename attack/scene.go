package attack

import (
	"image"
	"image/draw"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// A scene is a model as an attack meets it. The attack changes a canvas, which is the model's input or, under [AtFile], a whole
// file. Run hands an attack a scene as its model, so that any Attack works on a file, and this package's can look behind it.
type scene struct {
	model nn.Model
	info  nn.Info
	at    At
	*record
}

// A record is the part of a scene that outlasts a change of model.
type record struct {
	// file is the canvas rounded to eight bits. It is nil outside Run, where nothing is rounded.
	file *image.RGBA
	// frame is the resized image under AtInput, and else nil. The canvas is its part crop.
	frame *image.RGBA
	crop  image.Rectangle
	// steps counts the attack's iterations.
	steps int
	// imitated is the image whose features the attack tried to match, if any.
	imitated image.Image
}

func sceneOf(m nn.Model) *scene {
	if s, ok := m.(*scene); ok {
		return s
	}
	return &scene{m, m.Info(), AtInput, new(record)}
}

func (s *scene) Info() nn.Info { return s.info }

func (s *scene) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	return s.model.Forward(t, s.input(t, x), p)
}

// through returns the scene with a surrogate in the model's place. The surrogate reads a file in its own way, but takes the
// model's input as it is, so that their patch grids meet, and stretches it only if it is of another size.
func (s *scene) through(surrogate nn.Model) *scene {
	info := surrogate.Info()
	info.Preprocess = s.info.Preprocess // it gives the canvas's size
	return &scene{surrogate, info, s.at, s.record}
}

// preprocess returns the way from the canvas to the model's input.
func (s *scene) preprocess() pixels.Preprocess {
	p := s.model.Info().Preprocess
	if s.at == AtFile {
		return p
	}
	return squashed(p)
}

// squashed returns a preprocessing that stretches the whole image to p's size.
func squashed(p pixels.Preprocess) pixels.Preprocess {
	return pixels.Preprocess{Width: p.Width, Height: p.Height, Filter: p.Filter}
}

// input returns what the model sees of a canvas, without any rounding.
func (s *scene) input(t *nn.Tape, x nn.Tensor) nn.Tensor { return t.Preprocess(x, s.preprocess()) }

// exactInput returns, to the bit, what the model will see of a one-image canvas once it has been saved and read back. Attacks that
// stop at the first success need it, or rounding would undo them. Gradients pass straight through the rounding.
func (s *scene) exactInput(t *nn.Tape, x nn.Tensor) nn.Tensor {
	if s.file == nil {
		return s.input(t, x)
	}
	roundInto(s.file, x.Data)
	exact := t.Input(s.file, s.preprocess())
	if !x.Tracked() {
		return exact
	}
	return straightThrough(t, exact, s.input(t, x))
}

// straightThrough returns value, whose gradient goes to x as if they were equal.
func straightThrough(t *nn.Tape, value, x nn.Tensor) nn.Tensor {
	return t.Custom(value, func(grad []float32, into [][]float32) { addScaled(into[0], grad, 1, 1) }, x)
}

// framed returns the whole image of which a rounded canvas is a part. It lasts until the next call.
func (r *record) framed(canvas *image.RGBA) *image.RGBA {
	if r.frame == nil {
		return canvas
	}
	draw.Draw(r.frame, r.crop, canvas, image.Point{}, draw.Src)
	return r.frame
}

// exactLogits runs the model on exactInput.
func (s *scene) exactLogits(t *nn.Tape, x nn.Tensor, hook nn.Hook) nn.Tensor {
	return s.model.Forward(t, s.exactInput(t, x), nn.Probe{Hook: hook})
}

// ball returns the budget around an image. Where the result will be rounded, an L∞ budget shrinks to whole levels, so that
// rounding can't leave it.
func (s *scene) ball(centre []float32, n Norm, eps float32) ball {
	if s.file != nil && n == LInf {
		eps = float32(wholeLevels(eps)) / 255
	}
	return ball{centre, n, eps}
}

// region returns the part of a canvas from which a part of the model's input comes, rounded outwards.
func (s *scene) region(canvas nn.Tensor, part image.Rectangle) (image.Rectangle, error) {
	width, height := canvas.Dim(2), canvas.Dim(1)
	resized, crop, err := s.preprocess().Layout(width, height)
	if err != nil {
		return image.Rectangle{}, err
	}
	part = part.Add(crop.Min)
	span := func(lo, hi, own, resized int) (int, int) {
		n, d := int64(own), int64(resized)
		return int(int64(lo) * n / d), int((int64(hi)*n + d - 1) / d)
	}
	left, right := span(part.Min.X, part.Max.X, width, resized.X)
	top, bottom := span(part.Min.Y, part.Max.Y, height, resized.Y)
	return image.Rect(left, top, right, bottom), nil
}

// view returns the part of a canvas that the model sees.
func (s *scene) view(canvas nn.Tensor) (image.Rectangle, error) {
	p := s.preprocess()
	return s.region(canvas, image.Rect(0, 0, p.Width, p.Height))
}

// density returns the canvas's pixels for each of the model's, and at least one. Published rates and weights assume that it is one.
func (s *scene) density(canvas nn.Tensor) float32 {
	resized, _, err := s.preprocess().Layout(canvas.Dim(2), canvas.Dim(1))
	if err != nil {
		return 1 // the first pass reports it
	}
	return max(1, float32(canvas.Dim(1)*canvas.Dim(2))/float32(resized.X*resized.Y))
}

// eachRow calls f with the span of a canvas's values in each row of a region.
func eachRow(canvas nn.Tensor, r image.Rectangle, f func(lo, hi int)) {
	for y := r.Min.Y; y < r.Max.Y; y++ {
		row := y * canvas.Dim(2)
		f(3*(row+r.Min.X), 3*(row+r.Max.X))
	}
}
