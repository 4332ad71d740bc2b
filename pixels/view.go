package pixels

import (
	"image"
	"image/color"
	"slices"
)

// HasTransparency reports whether any pixel of img is less than opaque. It looks at no pixel of a type that can't be,
// such as that of a decoded JPEG. An image that [Validate] refuses has none.
func HasTransparency(img image.Image) bool {
	if isAlwaysOpaque(img) || Validate(img) != nil {
		return false
	}
	switch m := img.(type) { // these need no buffer, so a guard's check of them allocates nothing
	case *image.RGBA:
		return !rowsAreOpaque(m.Pix, m.Stride, m.Rect.Size())
	case *image.NRGBA:
		return !rowsAreOpaque(m.Pix, m.Stride, m.Rect.Size())
	}
	src, size := newSource(img), img.Bounds().Size()
	var buf rowBuffer
	buf.reserve(size.X)
	for y := range size.Y {
		if !isOpaque(src.row(&buf, y, 0, size.X)) {
			return true
		}
	}
	return false
}

func rowsAreOpaque(pix []byte, stride int, size image.Point) bool {
	for y := range size.Y {
		if !isOpaque(pix[y*stride:][:4*size.X]) {
			return false
		}
	}
	return true
}

func isAlwaysOpaque(img image.Image) bool {
	switch m := img.(type) {
	case *Image, *packed, *image.YCbCr, *image.Gray, *image.Gray16, *image.CMYK:
		return true
	case *view:
		return m.flatten != keepAlpha || isAlwaysOpaque(m.img)
	}
	return false
}

// OnBackground returns img as it shows on a page of that colour, whose own alpha is ignored. The pixels equal those of
// Pillow's alpha_composite.
//
// Like [StoredColours] and [Crop] it copies nothing, and returns unchanged an image that [Validate] refuses.
func OnBackground(img image.Image, background color.Color) image.Image {
	return flattened(img, overBackground, straight(background))
}

// StoredColours returns img made opaque, with each pixel's stored colour whatever its alpha. The pixels equal those of
// Pillow's convert("RGB").
func StoredColours(img image.Image) image.Image { return flattened(img, dropAlpha, color.NRGBA{}) }

func flattened(img image.Image, how flattening, background color.NRGBA) image.Image {
	if isAlwaysOpaque(img) || Validate(img) != nil {
		return img
	}
	v := viewOf(img)
	v.flatten, v.background = how, [4]byte{background.R, background.G, background.B, 255}
	return &v
}

// Crop returns the part of img that lies in r, with its corner at (0, 0). Only an [*Image] is copied, and stays unrounded.
func Crop(img image.Image, r image.Rectangle) image.Image {
	if Validate(img) != nil {
		return img
	}
	r = r.Intersect(img.Bounds())
	if m, ok := img.(*Image); ok {
		part := &Image{Pix: make([]float32, 0, 3*r.Dx()*r.Dy()), Width: r.Dx(), Height: r.Dy()}
		for y := r.Min.Y; y < r.Max.Y; y++ {
			part.Pix = append(part.Pix, m.row(y)[3*r.Min.X:3*r.Max.X]...)
		}
		return part
	}
	v := viewOf(img)
	v.area = r.Sub(v.corner).Add(v.area.Min)
	v.corner = image.Point{}
	return &v
}

// A flattening is a way to get rid of alpha.
type flattening int

const (
	keepAlpha flattening = iota
	dropAlpha
	overBackground
)

// A view shows an area of another image, which is never a view itself.
type view struct {
	img        image.Image
	area       image.Rectangle
	corner     image.Point // of the view's own bounds
	flatten    flattening
	background [4]byte
}

func viewOf(img image.Image) view {
	if v, ok := img.(*view); ok {
		return *v
	}
	return view{img: img, area: img.Bounds(), corner: img.Bounds().Min}
}

func (v *view) ColorModel() color.Model { return color.NRGBAModel }
func (v *view) Bounds() image.Rectangle { return v.area.Sub(v.area.Min).Add(v.corner) }

func (v *view) At(x, y int) color.Color {
	at := image.Pt(x, y).Sub(v.corner).Add(v.area.Min)
	if !at.In(v.area) {
		return color.NRGBA{}
	}
	c := straight(v.img.At(at.X, at.Y))
	p := []byte{c.R, c.G, c.B, c.A}
	p = v.flattenRow(p, p)
	return color.NRGBA{p[0], p[1], p[2], p[3]}
}

// flattenRow returns row as the view shows it: itself, or else dst, which may be the same memory.
func (v *view) flattenRow(dst, row []byte) []byte {
	if v.flatten == keepAlpha || isOpaque(row) {
		return row
	}
	copy(dst, row)
	for p := range slices.Chunk(dst, 4) {
		if alpha := uint32(p[3]); v.flatten == overBackground && alpha != 255 {
			for i := range 3 {
				p[i] = mix(p[i], v.background[i], alpha<<mixBits)
			}
		}
		p[3] = 255
	}
	return dst
}

// mixBits is the number of fractional bits in a weight of Pillow's compositing.
const mixBits = 7

// mix takes a weight out of 255<<mixBits of top, and the rest of under.
func mix(top, under byte, weight uint32) byte {
	sum := uint32(top)*weight + uint32(under)*(255<<mixBits-weight) + 128<<mixBits
	return byte((sum>>8 + sum) >> (8 + mixBits))
}

// over lays a pixel over another, as Pillow's alpha_composite does.
func over(dst *[4]byte, src [4]byte) {
	switch alpha := uint32(src[3]); alpha {
	case 0:
	case 255:
		*dst = src
	default:
		cover := 255*alpha + uint32(dst[3])*(255-alpha)
		weight := alpha * (255 * 255 << mixBits) / cover
		for i := range 3 {
			dst[i] = mix(src[i], dst[i], weight)
		}
		dst[3] = byte((cover + 127) / 255)
	}
}
