package eval

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"image"
	"slices"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// A picture is an image to be judged: one of the user's, or one made from it.
type picture struct {
	key  key
	path string // of the user's image
	// label is the true class. For an image without one it is −1 until the model has answered.
	label int
	open  func() (image.Image, error)
}

func (p picture) hasLabel() bool { return p.label >= 0 }

// A split is the three sets of images, which share no image and no copy of one.
type split struct {
	fit, calibration, test []picture
	copies                 int
	largest                int // pixels in the largest test image
}

const (
	// fallbackFPR is reported when there are too few images for detect.DefaultFPR.
	fallbackFPR = 0.05
	// minTest is how many test images must be left for a rate to be worth its calibration images.
	minTest = 100
)

// splitImages shuffles the images by the seed and their names. Test images come from the front of that order, and calibration
// and then fitting images from the back, so that changing one size leaves the other sets, and their stored work, as they were.
func splitImages(ctx context.Context, s *Suite, want Sizes) (split, error) {
	p := picker{suite: s, ctx: ctx}
	images, reference := shuffled(s.Images, s.Seed), shuffled(s.Reference, s.Seed)
	if len(reference) == 0 {
		// Only decoding tells copies apart, and the sizes depend on how many images are left without them.
		front := p.take(&images, want.Test)
		slices.Reverse(images)
		back := p.take(&images, want.Calibration+want.Fit)
		slices.Reverse(back)
		all := append(front, back...)
		got := share(len(all), want, s.FPR)
		p.test, all = all[:got.Test], all[got.Test:]
		slices.Reverse(all)
		p.calibration, p.fit = all[:got.Calibration], all[got.Calibration:][:got.Fit]
		return p.split, p.err
	}
	p.test = p.take(&images, want.Test)
	all := p.take(&reference, want.Calibration+want.Fit)
	calibration := min(want.Calibration, len(all)-min(want.Fit, len(all)/4))
	p.calibration, p.fit = all[:calibration], all[calibration:]
	return p.split, p.err
}

// share divides n images. Calibration gets what the rate needs if enough are left to test it on, and half of them at least.
func share(n int, want Sizes, fpr float64) Sizes {
	if n >= want.Fit+want.Calibration+want.Test {
		return want
	}
	got := Sizes{Fit: min(want.Fit, n/5)}
	n -= got.Fit
	need := detect.MinImages(cmp.Or(fpr, detect.DefaultFPR))
	if fpr == 0 && n < need+min(minTest, want.Test) {
		need = detect.MinImages(fallbackFPR)
	}
	got.Calibration = max(0, min(want.Calibration, n-1, max(need, n/2, n-want.Test)))
	got.Test = min(want.Test, n-got.Calibration)
	return got
}

func shuffled(images []Image, seed uint64) []Image {
	type placed struct {
		Image
		place nn.Seed
	}
	order := make([]placed, len(images))
	for i, img := range images {
		order[i] = placed{img, nn.SeedFor(seed, fmt.Sprint(img.Label, " ", img.Name))}
	}
	slices.SortStableFunc(order, func(a, b placed) int { return bytes.Compare(a.place[:], b.place[:]) })
	images = make([]Image, len(order))
	for i := range order {
		images[i] = order[i].Image
	}
	return images
}

// A picker takes images, and passes over any that looks like one that it has taken.
type picker struct {
	split
	suite      *Suite
	ctx        context.Context
	thumbnails [][]float32
	err        error
}

func (p *picker) take(from *[]Image, n int) (taken []picture) {
	for len(taken) < n && len(*from) > 0 && p.err == nil {
		source := (*from)[0]
		*from = (*from)[1:]
		pic, isCopy, err := p.read(source)
		switch p.err = cmp.Or(p.ctx.Err(), err); {
		case isCopy:
			p.copies++
		case p.err == nil:
			taken = append(taken, pic)
		}
	}
	return taken
}

func (p *picker) read(source Image) (pic picture, isCopy bool, err error) {
	info := p.suite.Model.Info()
	if source.Label >= len(info.Classes) {
		return pic, false, fmt.Errorf("%s: the label %d is not one of the model's %d classes", source.Path, source.Label, len(info.Classes))
	}
	pic = picture{path: source.Path, label: max(source.Label, -1), open: func() (image.Image, error) {
		img, err := source.Open()
		if err != nil || p.suite.At != attack.AtInput {
			return img, err
		}
		resized, err := info.Preprocess.Resize(img)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source.Path, err)
		}
		return resized.Round(), nil
	}}
	img, err := pic.open()
	if err != nil {
		return pic, false, err
	}
	thumbnail, err := thumbnailSize.Apply(img)
	if err != nil {
		return pic, false, fmt.Errorf("%s: %w", source.Path, err)
	}
	if slices.ContainsFunc(p.thumbnails, func(other []float32) bool { return alike(thumbnail.Pix, other) }) {
		return pic, true, nil
	}
	p.thumbnails = append(p.thumbnails, thumbnail.Pix)
	size := img.Bounds().Size()
	pic.key, p.largest = keyOf(size, rgba(img).Pix), max(p.largest, size.X*size.Y)
	return pic, false, nil
}

// rgba returns an image's 8-bit pixels, without a copy if they are already laid out so.
func rgba(img image.Image) *image.RGBA {
	if m, ok := img.(*image.RGBA); ok && len(m.Pix) == 4*m.Rect.Dx()*m.Rect.Dy() {
		return m
	}
	return pixels.FromImage(img).Round()
}

var thumbnailSize = pixels.Preprocess{Width: 16, Height: 16, Filter: pixels.Bilinear}

// alike reports whether two thumbnails differ by no more than saving an image again, or resizing it, would explain.
func alike(a, b []float32) bool {
	const rms = 2.0 / 255
	left := rms * rms * float32(len(a))
	for i := range a {
		if left -= (a[i] - b[i]) * (a[i] - b[i]); left < 0 {
			return false
		}
	}
	return true
}
