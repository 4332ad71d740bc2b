package pixels

import (
	"bytes"
	"image"
)

// orientation returns the file's EXIF orientation or, failing that and as in Pillow, the one in its XMP.
func (f *file) orientation() int {
	if tags := f.tags(); tags.value(tagOrientation) != nil {
		return int(tags.number(tagOrientation))
	}
	for _, key := range []string{`tiff:Orientation="`, "tiff:Orientation>"} {
		if _, rest, _ := bytes.Cut(f.xmp, []byte(key)); len(rest) > 0 {
			return int(rest[0] - '0')
		}
	}
	return 1
}

// upright copies the source, turned as the EXIF orientation says. Values outside 2 to 8 turn nothing.
func (s *source) upright(orientation int) *image.RGBA {
	w, h := s.bounds.Dx(), s.bounds.Dy()
	// Pixel (x, y) goes to index corner + x*xStep + y*yStep.
	size, corner, xStep, yStep := image.Pt(w, h), 0, 1, w
	switch orientation {
	case 2:
		corner, xStep = w-1, -1
	case 3:
		corner, xStep, yStep = w*h-1, -1, -w
	case 4:
		corner, yStep = w*(h-1), -w
	case 5:
		size, xStep, yStep = image.Pt(h, w), h, 1
	case 6:
		size, corner, xStep, yStep = image.Pt(h, w), h-1, h, -1
	case 7:
		size, corner, xStep, yStep = image.Pt(h, w), w*h-1, -h, -1
	case 8:
		size, corner, xStep, yStep = image.Pt(h, w), h*(w-1), -h, 1
	}
	dst := image.NewRGBA(image.Rectangle{Max: size})
	s.eachRow(func(y int, row []byte) {
		at := 4 * (corner + y*yStep)
		if xStep == 1 {
			copy(dst.Pix[at:], row)
			return
		}
		for ; len(row) >= 4; row, at = row[4:], at+4*xStep {
			*(*[4]byte)(dst.Pix[at:]) = [4]byte(row)
		}
	})
	return dst
}
