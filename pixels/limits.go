package pixels

import (
	"errors"
	"fmt"
	"image"
	"reflect"
)

// Limits on an image. A file is held to them before it is decoded.
const (
	MaxFileBytes   = 1 << 30
	MaxPixels      = 250_000_000
	MaxAspectRatio = 200 // the long side over the short one
)

// roundOff is how far outside [0,1] float32 arithmetic may leave a pixel.
const roundOff = 1e-5

// Validate returns an error if img is nil, empty or past the limits, or is an [*Image] with the wrong number of values or
// with one that is not in [0,1], round-off aside.
func Validate(img image.Image) error {
	if v := reflect.ValueOf(img); img == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return errors.New("the image is nil")
	}
	if err := checkSize(img.Bounds().Dx(), img.Bounds().Dy()); err != nil {
		return err
	}
	m, ok := img.(*Image)
	if !ok {
		return nil
	}
	if want := 3 * m.Width * m.Height; len(m.Pix) != want {
		return fmt.Errorf("a %dx%d image needs %d values, not %d", m.Width, m.Height, want, len(m.Pix))
	}
	for i, v := range m.Pix {
		if inRange := v >= -roundOff && v <= 1+roundOff; !inRange {
			return fmt.Errorf("pixel (%d,%d) has the value %v: pixels must be in [0,1], not normalised", i/3%m.Width, i/3/m.Width, v)
		}
	}
	return nil
}

func checkSize(width, height int) error {
	switch {
	case width <= 0 || height <= 0:
		return fmt.Errorf("the image is empty (%dx%d)", width, height)
	case width > MaxPixels/height:
		return fmt.Errorf("the image is too large: %dx%d is over the limit of %d megapixels", width, height, MaxPixels/1_000_000)
	case int64(max(width, height)) > MaxAspectRatio*int64(min(width, height)):
		return fmt.Errorf("the image is too narrow: %dx%d is over the aspect ratio limit of %d to 1", width, height, MaxAspectRatio)
	}
	return nil
}
