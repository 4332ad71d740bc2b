package pixels

import (
	"errors"
	"fmt"
	"image"
	"reflect"
	"slices"
)

// roundOff is how far outside [0,1] float32 arithmetic may leave a pixel.
const roundOff = 1e-5

// Validate returns an error if img is nil, empty, past the limits or malformed: its memory doesn't cover its bounds, a
// pixel names a colour that its palette lacks, or it is an [*Image] with a value outside [0,1], round-off aside.
// It refuses an [*Animation] too, whose [Frames] are the images to use.
func Validate(img image.Image) error { return validateWithin(img, checkSize) }

func validateWithin(img image.Image, checkSize func(width, height int) error) (err error) {
	defer recoverMalformed(&err)
	if v := reflect.ValueOf(img); img == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return errors.New("the image is nil")
	}
	bounds := img.Bounds()
	if bounds.Empty() {
		return fmt.Errorf("the image is empty (%dx%d)", bounds.Dx(), bounds.Dy())
	}
	if err := checkSize(bounds.Dx(), bounds.Dy()); err != nil {
		return err
	}
	width, height := bounds.Dx(), bounds.Dy()
	switch m := img.(type) {
	case *Image:
		return m.validate()
	case *Animation:
		return errAnimation
	case *view:
		return Validate(m.img)
	case *packed:
		return nil
	case *image.Gray:
		return checkPlane("Pix", m.Pix, m.Stride, width, height)
	case *image.Gray16:
		return checkPlane("Pix", m.Pix, m.Stride, 2*width, height)
	case *image.RGBA:
		return checkPlane("Pix", m.Pix, m.Stride, 4*width, height)
	case *image.NRGBA:
		return checkPlane("Pix", m.Pix, m.Stride, 4*width, height)
	case *image.CMYK:
		return checkPlane("Pix", m.Pix, m.Stride, 4*width, height)
	case *image.RGBA64:
		return checkPlane("Pix", m.Pix, m.Stride, 8*width, height)
	case *image.NRGBA64:
		return checkPlane("Pix", m.Pix, m.Stride, 8*width, height)
	case *image.Paletted:
		return checkPaletted(m)
	case *image.YCbCr:
		return checkYCbCr(m)
	case *image.NYCbCrA:
		return errors.Join(checkYCbCr(&m.YCbCr), checkPlane("A", m.A, m.AStride, width, height))
	}
	// A wrapper round a malformed image panics at one end or the other.
	img.At(bounds.Min.X, bounds.Min.Y).RGBA()
	img.At(bounds.Max.X-1, bounds.Max.Y-1).RGBA()
	return nil
}

// recoverMalformed, when deferred, turns a panic in an image's own methods into an error.
func recoverMalformed(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("the image is malformed: %v", r)
	}
}

func (m *Image) validate() error {
	if want := 3 * m.Width * m.Height; len(m.Pix) != want {
		return fmt.Errorf("a %dx%d image needs %d values, not %d", m.Width, m.Height, want, len(m.Pix))
	}
	for i, v := range m.Pix {
		if inRange := v >= -roundOff && v <= 1+roundOff; !inRange {
			x, y := i/3%m.Width, i/3/m.Width
			return fmt.Errorf("pixel (%d,%d) has the value %v: pixels must be in [0,1], not normalised", x, y, v)
		}
	}
	return nil
}

// checkPlane divides where it could multiply, so that no stride overflows.
func checkPlane(name string, plane []byte, stride, rowBytes, rows int) error {
	if stride < rowBytes {
		return fmt.Errorf("the image is malformed: %s has a stride of %d for rows of %d bytes", name, stride, rowBytes)
	}
	if len(plane) < rowBytes || (len(plane)-rowBytes)/stride < rows-1 {
		return fmt.Errorf("the image is malformed: %s has %d bytes, too few for %d rows with a stride of %d",
			name, len(plane), rows, stride)
	}
	return nil
}

func checkPaletted(m *image.Paletted) error {
	width, height := m.Rect.Dx(), m.Rect.Dy()
	if err := checkPlane("Pix", m.Pix, m.Stride, width, height); err != nil {
		return err
	}
	for _, c := range m.Palette {
		c.RGBA() // panics on a nil colour
	}
	for y := 0; y < height && len(m.Palette) < 256; y++ {
		if index := slices.Max(m.Pix[y*m.Stride:][:width]); int(index) >= len(m.Palette) {
			return fmt.Errorf("the image is malformed: row %d uses colour %d of a palette of %d", y, index, len(m.Palette))
		}
	}
	return nil
}

func checkYCbCr(m *image.YCbCr) error {
	r := m.Rect
	if m.SubsampleRatio < 0 || m.SubsampleRatio > image.YCbCrSubsampleRatio410 {
		return fmt.Errorf("the image is malformed: %d is no subsampling ratio", m.SubsampleRatio)
	}
	unit := *m // with a stride of 1, an offset down the first column counts rows
	unit.CStride = 1
	width := unit.COffset(r.Max.X-1, r.Min.Y) + 1
	height := unit.COffset(r.Min.X, r.Max.Y-1) + 1
	return errors.Join(
		checkPlane("Y", m.Y, m.YStride, r.Dx(), r.Dy()),
		checkPlane("Cb", m.Cb, m.CStride, width, height),
		checkPlane("Cr", m.Cr, m.CStride, width, height),
	)
}
