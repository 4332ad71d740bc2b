package pixels

import (
	"context"
	"encoding/binary"
	"image"
	"image/color"

	"github.com/vitshield/vitshield/internal/par"
	"github.com/vitshield/vitshield/internal/scanline"
)

const (
	bandRows = 16 // rows in one parallel task
	// Below this many pixels, waking a second thread costs more than it saves.
	parallelPixels = 1 << 15
)

// A source reads any image as rows of 8-bit RGBA, with alpha not premultiplied. It holds the rules for colour.
type source struct {
	view
	palette  [256]color.NRGBA
	planes   planeKind
	parallel bool
	err      error // set if a caller's own type of image panicked, which leaves rows without meaning
}

// A rowBuffer is the working memory for reading one row.
type rowBuffer struct {
	pix    []byte
	cb, cr []byte
}

func (b *rowBuffer) reserve(width int) {
	b.pix, b.cb, b.cr = resized(b.pix, 4*width), resized(b.cb, width+2), resized(b.cr, width+2)
}

func newSource(img image.Image) *source {
	s := new(source)
	s.set(img)
	return s
}

func (s *source) set(img image.Image) {
	*s = source{view: viewOf(img)}
	s.parallel = s.area.Dx()*s.area.Dy() >= parallelPixels
	switch m := s.img.(type) {
	case *image.Paletted:
		for i, c := range m.Palette[:min(len(m.Palette), len(s.palette))] {
			s.palette[i] = straight(c)
		}
	case *Image, *packed, *image.RGBA, *image.NRGBA, *image.RGBA64, *image.NRGBA64:
	case *image.Gray, *image.Gray16, *image.CMYK, *image.YCbCr, *image.NYCbCrA:
	default:
		s.parallel = false // nothing promises that At is safe for concurrent use
	}
}

// doBands runs job once for each band of rows.
func (s *source) doBands(team *par.Team, rows int, job par.Job) {
	bands := (rows + bandRows - 1) / bandRows
	if s.parallel {
		team.Do(bands, job)
		return
	}
	for band := range bands {
		job.Run(0, band)
	}
}

// eachRow calls use with every row, in any order and perhaps concurrently, until ctx ends.
func (s *source) eachRow(ctx context.Context, use func(y int, row []byte)) {
	var team par.Team
	size := s.area.Size()
	buffers := make([]rowBuffer, team.Size())
	s.doBands(&team, size.Y, par.Func(func(seat, band int) {
		buffers[seat].reserve(size.X)
		for y := band * bandRows; y < min((band+1)*bandRows, size.Y) && ctx.Err() == nil; y++ {
			use(y, s.row(&buffers[seat], y, 0, size.X))
		}
	}))
}

// row returns columns [from, to) of row y, counted from the image's corner. The result is in buf or in the image itself.
func (s *source) row(buf *rowBuffer, y, from, to int) []byte {
	return s.flattenRow(buf.pix[:4*(to-from)], s.storedRow(buf, s.area.Min.X+from, s.area.Min.Y+y, to-from))
}

// storedRow returns n pixels from (x, y) in the image's own coordinates.
func (s *source) storedRow(buf *rowBuffer, x, y, n int) []byte {
	dst := buf.pix[:4*n]
	switch m := s.img.(type) {
	case *packed:
		scanline.Unpack(dst, m.from(x, y))
	case *image.RGBA:
		src := m.Pix[m.PixOffset(x, y):][:4*n]
		if isOpaque(src) {
			return src
		}
		fill(dst, func(i int) color.NRGBA { return unpremultiply(src[4*i], src[4*i+1], src[4*i+2], src[4*i+3]) })
	case *image.NRGBA:
		return m.Pix[m.PixOffset(x, y):][:4*n]
	case *image.RGBA64:
		src := m.Pix[m.PixOffset(x, y):][:8*n]
		fill(dst, func(i int) color.NRGBA { return unpremultiply(src[8*i], src[8*i+2], src[8*i+4], src[8*i+6]) })
	case *image.NRGBA64:
		src := m.Pix[m.PixOffset(x, y):][:8*n]
		fill(dst, func(i int) color.NRGBA { return color.NRGBA{src[8*i], src[8*i+2], src[8*i+4], src[8*i+6]} })
	case *image.Gray:
		scanline.FromGrey(dst, m.Pix[m.PixOffset(x, y):][:n])
	case *image.Gray16:
		src := m.Pix[m.PixOffset(x, y):][:2*n]
		fill(dst, func(i int) color.NRGBA { return color.NRGBA{src[2*i], src[2*i], src[2*i], 255} })
	case *image.CMYK:
		src := m.Pix[m.PixOffset(x, y):][:4*n]
		fill(dst, func(i int) color.NRGBA { return fromCMYK(src[4*i], src[4*i+1], src[4*i+2], src[4*i+3]) })
	case *image.Paletted:
		src := m.Pix[m.PixOffset(x, y):][:n]
		fill(dst, func(i int) color.NRGBA { return s.palette[src[i]] })
	case *image.YCbCr:
		buf.readYCbCr(dst, m, x, y, s.planes)
	case *image.NYCbCrA:
		buf.readYCbCr(dst, &m.YCbCr, x, y, s.planes)
		for i, alpha := range m.A[m.AOffset(x, y):][:n] {
			dst[4*i+3] = alpha
		}
	case *Image:
		src := m.row(y)[3*x:]
		fill(dst, func(i int) color.NRGBA {
			return color.NRGBA{nearestLevel(src[3*i]), nearestLevel(src[3*i+1]), nearestLevel(src[3*i+2]), 255}
		})
	default:
		s.readForeign(dst, x, y)
	}
	return dst
}

// readForeign reads a caller's own type of image, whose faults show only when a pixel is asked for.
func (s *source) readForeign(dst []byte, x, y int) {
	defer recoverMalformed(&s.err)
	fill(dst, func(i int) color.NRGBA { return straight(s.img.At(x+i, y)) })
}

// fill sets each pixel of dst. It is small enough for the compiler to inline along with pixel.
func fill(dst []byte, pixel func(i int) color.NRGBA) {
	for i := range len(dst) / 4 {
		c := pixel(i)
		*(*[4]byte)(dst[4*i:]) = [4]byte{c.R, c.G, c.B, c.A}
	}
}

func isOpaque(row []byte) bool {
	const alphas = 0xff000000_ff000000
	all := uint64(alphas)
	for ; len(row) >= 16; row = row[16:] {
		all &= binary.LittleEndian.Uint64(row) & binary.LittleEndian.Uint64(row[8:])
	}
	for ; len(row) >= 4; row = row[4:] {
		all &= uint64(row[3])<<24 | 0xff<<56
	}
	return all == alphas
}

// straight returns c with alpha apart. Types that store it so are read directly, since RGBA would multiply the colour away.
func straight(c color.Color) color.NRGBA {
	switch c := c.(type) {
	case color.NRGBA:
		return c
	case color.NRGBA64:
		return color.NRGBA{byte(c.R >> 8), byte(c.G >> 8), byte(c.B >> 8), byte(c.A >> 8)}
	case color.NYCbCrA:
		r, g, b := color.YCbCrToRGB(c.Y, c.Cb, c.Cr)
		return color.NRGBA{r, g, b, c.A}
	case color.CMYK:
		return fromCMYK(c.C, c.M, c.Y, c.K)
	}
	r, g, b, a := c.RGBA()
	return unpremultiply(byte(r>>8), byte(g>>8), byte(b>>8), byte(a>>8))
}

func unpremultiply(r, g, b, a byte) color.NRGBA {
	if a == 0 || a == 255 {
		return color.NRGBA{r, g, b, a}
	}
	divide := func(v byte) byte { return scanline.Clamp(int32(v) * 255 / int32(a)) }
	return color.NRGBA{divide(r), divide(g), divide(b), a}
}

func fromCMYK(c, m, y, k byte) color.NRGBA {
	return color.NRGBA{scanline.Dim(^c, ^k), scanline.Dim(^m, ^k), scanline.Dim(^y, ^k), 255}
}
