package attack

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"sync"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// Sticker is a universal patch (Brown et al., 2017): one square picture that fools the model on whatever image it is
// pasted, at any place and angle. The first image waits while the picture is trained, and all others reuse it. Start
// from [NewSticker].
type Sticker struct {
	// Size is the square's side, as a share of the short side of what the model sees.
	Size float32 `key:"side" help:"the side of a sticker, as a share of the image's" min:"0.02" max:"0.7"`
	// Places is how many random places and angles are tried, until one fools the model.
	Places int `key:"places" help:"how many random places to try for a sticker" min:"1"`
	// Steps counts the steps of training, each on a few random views of the Photos.
	Steps  int `key:"steps" min:"1"`
	Photos Photos
	// Class is what the picture is trained to look like. An image of that class gets a picture of the next one.
	Class int

	trained *pictures `key:"-"`
}

// pictures holds each picture that has been trained, by the identity of its model and settings.
type pictures struct {
	sync.Mutex
	byName map[string]nn.Tensor
}

// NewSticker returns a square of 0.3 of the side, trained for 150 steps on some photographs, and tried in ten places.
func NewSticker(class int, photos Photos) Sticker {
	trained := &pictures{byName: map[string]nn.Tensor{}}
	return Sticker{Size: 0.3, Places: 10, Steps: 150, Photos: photos, Class: class, trained: trained}
}

// Identity names the attack and all its settings.
func (s Sticker) Identity() string { return setting.Identity("sticker", s) }

// Perturb implements [Attack].
func (s Sticker) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if s.trained == nil || len(s.Photos) == 0 {
		return errors.New("a sticker must come from NewSticker, with a photograph or more")
	}
	if !(s.Size >= 0.02 && s.Size <= 0.7) {
		return fmt.Errorf("a sticker's side must be from 0.02 to 0.7 of the image's, not %g", s.Size)
	}
	err := errors.Join(positive("the number of places", s.Places), positive("the number of steps", s.Steps))
	if err := errors.Join(err, checkClass(m.Info(), "sticker's class", s.Class)); err != nil {
		return err
	}
	return eachImage(t, dst, m, x, y, s.stick)
}

func (s Sticker) stick(j job) error {
	t := j.t
	if s.Class == j.label {
		s.Class = (s.Class + 1) % len(j.info.Classes)
	}
	picture, err := s.picture(t.Context(), j.model)
	if err != nil {
		return err
	}
	view, err := j.view(j.clean)
	if err != nil {
		return err
	}
	for j.steps = 1; ; j.steps++ {
		mark := t.Mark()
		copy(j.adv.Data, s.paste(t, picture, j.clean, view).Data)
		p, err := j.predict(t, j.exactLogits(t, j.adv, nil))
		if err != nil || p.Label != j.label || j.steps == s.Places {
			return err
		}
		t.Rewind(mark)
	}
}

// picture returns the trained picture, of shape [1, side, side, 3].
func (s Sticker) picture(ctx context.Context, m nn.Model) (nn.Tensor, error) {
	s.trained.Lock()
	defer s.trained.Unlock()
	name := fmt.Sprint(setting.ModelIdentity(m), s.Size, s.Steps, s.Class, &s.Photos[0], len(s.Photos))
	if picture, ok := s.trained.byName[name]; ok {
		return picture, nil
	}
	t := nn.NewTape(ctx)
	t.Seed(nn.SeedFor(0, "sticker")) // the picture must not depend on which image came first
	picture, err := s.train(t, m)
	if err != nil {
		return nn.Tensor{}, err
	}
	s.trained.byName[name] = picture
	return picture, nil
}

func (s Sticker) train(t *nn.Tape, m nn.Model) (nn.Tensor, error) {
	const views = 4
	p := m.Info().Preprocess
	side := max(2, int(s.Size*float32(min(p.Width, p.Height))))
	picture := nn.FromSlice(make([]float32, 3*side*side), 1, side, side, 3)
	for i := range picture.Data {
		picture.Data[i] = 0.5
	}
	rate := func(step int) float32 { return 0.1 * fading(step, s.Steps) }
	gradient := func(step int, slope *slopes) ([]float32, error) {
		if step == s.Steps {
			return nil, nil
		}
		watched, loss := t.Watch(picture), t.Zeros(1)
		for view := 0; view < views && t.Err() == nil; view++ {
			input := s.paste(t, watched, s.background(t, p), image.Rect(0, 0, p.Width, p.Height))
			loss = t.Add(loss, plainLoss(t, m, input, []int{s.Class}))
		}
		grad, err := slope.of(t, loss, watched)
		return grad.Data, err
	}
	d := descent{values: picture.Data, steps: s.Steps, gradient: gradient, pixels: true}
	d.update = adam(t, len(d.values), rate)
	return picture, job{scene: sceneOf(m), t: t}.descend(d)
}

// background returns a random part of a random photograph, as the model's input.
func (s Sticker) background(t *nn.Tape, p pixels.Preprocess) nn.Tensor {
	img, err := s.Photos[t.Rand().IntN(len(s.Photos))]()
	if err != nil {
		t.Fail(fmt.Errorf("a sticker's photograph: %w", err))
		return t.Zeros(1, p.Height, p.Width, 3)
	}
	return t.Clamp(t.Warp(t.Input(img, p), randomView(t.Rand(), 0.6, 20)), 0, 1)
}

// paste returns an image with the picture at a random angle and place, wholly within a view. Only the picture gets a
// gradient.
func (s Sticker) paste(t *nn.Tape, picture, img nn.Tensor, view image.Rectangle) nn.Tensor {
	side, n := float64(s.Size)*float64(min(view.Dx(), view.Dy())), picture.Dim(1)
	sin, cos := math.Sincos(2 * math.Pi * t.Rand().Float64())
	reach := side / 2 * (math.Abs(sin) + math.Abs(cos))
	place := func(lo, hi int) float64 { return float64(lo) + reach + (float64(hi-lo)-2*reach)*t.Rand().Float64() }
	midX, midY := place(view.Min.X, view.Max.X), place(view.Min.Y, view.Max.Y)
	box := image.Rect(int(midX-reach), int(midY-reach), int(midX+reach)+1, int(midY+reach)+1).Intersect(view)
	each := func(visit func(pixel int, k corners)) {
		for y := box.Min.Y; y < box.Max.Y; y++ {
			for x := box.Min.X; x < box.Max.X; x++ {
				dx, dy := (float64(x)+0.5-midX)/side, (float64(y)+0.5-midY)/side
				u, v := 0.5+cos*dx+sin*dy, 0.5-sin*dx+cos*dy
				if u >= 0 && u < 1 && v >= 0 && v < 1 {
					visit(3*(y*img.Dim(2)+x), cornersAt(float32(u)*float32(n)-0.5, float32(v)*float32(n)-0.5, n, n))
				}
			}
		}
	}
	out := t.Clone(img)
	each(func(pixel int, k corners) {
		for c := range 3 {
			out.Data[pixel+c] = k.value(picture.Data[c:])
		}
	})
	return t.Custom(out, func(grad []float32, into [][]float32) {
		each(func(pixel int, k corners) {
			for i, weight := range k.weights() {
				addRGB(into[0][k.index[i]:], grad[pixel:], weight)
			}
		})
	}, picture)
}

// stickerRecipe is the keys of a Sticker.
type stickerRecipe struct {
	Sticker
	Looks string `key:"looks-like" help:"the class that a sticker is trained to look like"`
	Path  string `key:"photos" help:"images to train a sticker on, in place of built-in photos"`
}

func (r stickerRecipe) Build(_ context.Context, e Env) (a Attack, err error) {
	const toaster = 859 // the paper's, among ImageNet's classes
	r.Class = toaster % len(e.Model.Info().Classes)
	if r.Looks != "" {
		r.Class, err = e.Model.Info().Class(r.Looks)
	}
	if err == nil {
		r.Photos, err = e.photosAt(r.Path)
	}
	return r.Sticker, err
}
