package pixels

import (
	"context"
	"image"
	"image/color"
	"slices"
)

// Image is an RGB image in float32. It implements [image.Image], so that an attack can reach a guard unrounded.
type Image struct {
	Pix           []float32 // [Height, Width, 3], in [0,1]
	Width, Height int
}

// levels holds the value of each 8-bit sample.
var levels = func() (t [256]float32) {
	for v := range t {
		t[v] = float32(v) / 255
	}
	return t
}()

// FromImage copies img in its stored colours, with the 8-bit value v as float32(v)/255. An image that [Validate] refuses gives an empty Image,
// which is refused in turn.
func FromImage(img image.Image) *Image {
	if Validate(img) != nil {
		return &Image{}
	}
	if m, ok := img.(*Image); ok {
		return &Image{Pix: slices.Clone(m.Pix), Width: m.Width, Height: m.Height}
	}
	size := img.Bounds().Size()
	m := &Image{Pix: make([]float32, 3*size.X*size.Y), Width: size.X, Height: size.Y}
	src := newSource(img)
	src.eachRow(context.Background(), func(y int, row []byte) { toFloats(m.row(y), row) })
	if src.err != nil {
		return &Image{}
	}
	return m
}

// Round returns the nearest opaque 8-bit image.
func (m *Image) Round() *image.RGBA { return newSource(m).toRGBA() }

// ToRGBA returns an opaque 8-bit copy of img, in its stored colours, with its corner at (0, 0).
func ToRGBA(img image.Image) (*image.RGBA, error) {
	if err := Validate(img); err != nil {
		return nil, err
	}
	src := newSource(StoredColours(img))
	m := src.toRGBA()
	if src.err != nil {
		return nil, src.err
	}
	return m, nil
}

func (s *source) toRGBA() *image.RGBA {
	m := image.NewRGBA(image.Rectangle{Max: s.area.Size()})
	s.eachRow(context.Background(), func(y int, row []byte) { copy(m.Pix[y*m.Stride:], row) })
	return m
}

// ColorModel implements [image.Image].
func (m *Image) ColorModel() color.Model { return color.RGBA64Model }

// Bounds implements [image.Image].
func (m *Image) Bounds() image.Rectangle { return image.Rectangle{Max: image.Pt(m.Width, m.Height)} }

// At implements [image.Image], with 16 bits a sample.
func (m *Image) At(x, y int) color.Color {
	if !image.Pt(x, y).In(m.Bounds()) {
		return color.RGBA64{}
	}
	p := m.row(y)[3*x:]
	sample := func(v float32) uint16 { return uint16(float64(clampUnit(v))*0xffff + 0.5) }
	return color.RGBA64{R: sample(p[0]), G: sample(p[1]), B: sample(p[2]), A: 0xffff}
}

func (m *Image) row(y int) []float32 { return m.Pix[3*m.Width*y : 3*m.Width*(y+1)] }

// isEightBit reports whether rounding would change nothing.
func (m *Image) isEightBit(ctx context.Context) bool {
	for y := 0; y < m.Height && ctx.Err() == nil; y++ {
		for _, v := range m.row(y) {
			if levels[nearestLevel(v)] != v {
				return false
			}
		}
	}
	return true
}

// clampUnit limits v to [0,1], with NaN as 0.
func clampUnit(v float32) float32 {
	if v > 1 {
		return 1
	}
	if v > 0 {
		return v
	}
	return 0
}

func nearestLevel(v float32) uint8 { return uint8(float64(clampUnit(v))*255 + 0.5) }

// toFloats converts a row of four bytes a pixel to three floats a pixel.
func toFloats(dst []float32, row []byte) {
	for ; len(dst) >= 3 && len(row) >= 4; dst, row = dst[3:], row[4:] {
		dst[0], dst[1], dst[2] = levels[row[0]], levels[row[1]], levels[row[2]]
	}
}
