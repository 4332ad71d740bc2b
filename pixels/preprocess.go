package pixels

import (
	"context"
	"fmt"
	"image"
)

const (
	maxSide          = 8192 // of any size in a Preprocess
	maxResizedPixels = maxSide * maxSide
)

// Preprocess is a checkpoint's own geometry: a resize, then a centre crop. With neither ResizeWidth and ResizeHeight nor
// ShortSide, the image is squashed straight to Width by Height.
type Preprocess struct {
	// Width and Height are the size that the model sees.
	Width  int `json:"width"`
	Height int `json:"height"`
	// ResizeWidth and ResizeHeight squash the image to this size.
	ResizeWidth  int `json:"resize_width,omitempty"`
	ResizeHeight int `json:"resize_height,omitempty"`
	// ShortSide scales the short side to this length instead, and the long side in proportion, rounded down.
	ShortSide int    `json:"short_side,omitempty"`
	Filter    Filter `json:"filter"`
	// RoundCrop rounds a crop offset of half a pixel to even, as torchvision and timm do. Transformers rounds it down.
	RoundCrop bool `json:"round_crop,omitempty"`
	// OnWhite lays a transparent image on white before the resize, as transformers' do_convert_rgb does. Otherwise the
	// model sees the stored colours, without their alpha.
	OnWhite bool `json:"on_white,omitempty"`
}

// Geometry returns p without what it says of transparency, which is all that an opaque image's result depends on.
func (p Preprocess) Geometry() Preprocess {
	p.OnWhite = false
	return p
}

// Validate returns an error if p's sizes are absurd or at odds with each other.
func (p Preprocess) Validate() error {
	squashes := p.ResizeWidth != 0 || p.ResizeHeight != 0
	switch {
	case p.Width <= 0 || p.Height <= 0:
		return fmt.Errorf("preprocessing: the input size %dx%d is not positive", p.Width, p.Height)
	case max(p.Width, p.Height, p.ResizeWidth, p.ResizeHeight, p.ShortSide) > maxSide:
		return fmt.Errorf("preprocessing: a size is over the limit of %d", maxSide)
	case squashes && p.ShortSide != 0:
		return fmt.Errorf("preprocessing: both a fixed size (%dx%d) and a short side (%d) are set", p.ResizeWidth, p.ResizeHeight, p.ShortSide)
	case squashes && (p.ResizeWidth < p.Width || p.ResizeHeight < p.Height):
		return fmt.Errorf("preprocessing: a resize to %dx%d is smaller than the %dx%d crop", p.ResizeWidth, p.ResizeHeight, p.Width, p.Height)
	case p.ShortSide != 0 && p.ShortSide < max(p.Width, p.Height):
		return fmt.Errorf("preprocessing: a short side of %d is smaller than the %dx%d crop", p.ShortSide, p.Width, p.Height)
	}
	return p.Filter.validate()
}

// Layout returns the size to which an image is resized, and the part of the result that the model sees. An image that
// already has its resized size keeps it.
func (p Preprocess) Layout(width, height int) (resized image.Point, crop image.Rectangle, err error) {
	if err := p.Validate(); err != nil {
		return resized, crop, err
	}
	if err := checkSize(width, height); err != nil {
		return resized, crop, err
	}
	size := image.Pt(max(p.ResizeWidth, p.Width), max(p.ResizeHeight, p.Height))
	if p.ShortSide != 0 {
		scaled := func(side int) int { return int(int64(side) * int64(p.ShortSide) / int64(min(width, height))) }
		size = image.Pt(scaled(width), scaled(height))
	}
	if size.X > maxResizedPixels/size.Y {
		return resized, crop, fmt.Errorf("a %dx%d image would be resized to %dx%d, over the limit of %d pixels",
			width, height, size.X, size.Y, maxResizedPixels)
	}
	corner := image.Pt(p.cropOffset(size.X-p.Width), p.cropOffset(size.Y-p.Height))
	return size, image.Rect(0, 0, p.Width, p.Height).Add(corner), nil
}

func (p Preprocess) cropOffset(spare int) int {
	if p.RoundCrop && spare%4 == 3 {
		return spare/2 + 1
	}
	return spare / 2
}

func (p Preprocess) layoutOf(img image.Image) (resized image.Point, crop image.Rectangle, err error) {
	if err := Validate(img); err != nil {
		return resized, crop, err
	}
	return p.Layout(img.Bounds().Dx(), img.Bounds().Dy())
}

// Apply resizes and crops img. See [Resizer.Apply] for the arithmetic.
func (p Preprocess) Apply(img image.Image) (*Image, error) {
	return p.ApplyContext(context.Background(), img)
}

// Resize resizes img without cropping it. Apply of the result equals Apply of img.
func (p Preprocess) Resize(img image.Image) (*Image, error) {
	return p.ResizeContext(context.Background(), img)
}
