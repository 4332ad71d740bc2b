package pixels

import (
	"image"
	"image/color"
)

// A packed image is opaque, with three bytes a pixel. It has the methods for reading that an [image.RGBA] has.
type packed struct {
	pix    []byte
	stride int
	rect   image.Rectangle
}

func (m *packed) ColorModel() color.Model { return color.RGBAModel }
func (m *packed) Bounds() image.Rectangle { return m.rect }
func (m *packed) Opaque() bool            { return true }
func (m *packed) At(x, y int) color.Color { return m.RGBAAt(x, y) }

func (m *packed) from(x, y int) []byte {
	return m.pix[(y-m.rect.Min.Y)*m.stride+3*(x-m.rect.Min.X):]
}

func (m *packed) RGBAAt(x, y int) color.RGBA {
	if !image.Pt(x, y).In(m.rect) {
		return color.RGBA{}
	}
	p := m.from(x, y)
	return color.RGBA{p[0], p[1], p[2], 255}
}

func (m *packed) RGBA64At(x, y int) color.RGBA64 {
	r, g, b, a := m.RGBAAt(x, y).RGBA()
	return color.RGBA64{uint16(r), uint16(g), uint16(b), uint16(a)}
}

func (m *packed) SubImage(r image.Rectangle) image.Image {
	r = r.Intersect(m.rect)
	if r.Empty() {
		return &packed{}
	}
	return &packed{pix: m.from(r.Min.X, r.Min.Y), stride: m.stride, rect: r}
}
