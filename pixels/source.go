package pixels

import (
	"encoding/binary"
	"image"
	"image/color"

	"github.com/vitshield/vitshield/internal/par"
)

const (
	bandRows = 16 // rows in one parallel task
	// Below this many pixels, waking a second thread costs more than it saves.
	parallelPixels = 1 << 15
)

// A source reads any image as rows of opaque 8-bit RGBA. It is the one place that holds the rules for colour and alpha.
type source struct {
	img      image.Image
	bounds   image.Rectangle
	palette  [256]color.RGBA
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
	*s = source{img: img, bounds: img.Bounds()}
	s.parallel = s.bounds.Dx()*s.bounds.Dy() >= parallelPixels
	switch m := img.(type) {
	case *image.Paletted:
		for i := range s.palette {
			s.palette[i].A = 255
			if i < len(m.Palette) {
				s.palette[i] = opaque(m.Palette[i])
			}
		}
	case *image.NYCbCrA:
		s.img = &m.YCbCr
	case *Image, *image.RGBA, *image.NRGBA, *image.RGBA64, *image.NRGBA64, *image.Gray, *image.Gray16, *image.CMYK, *image.YCbCr:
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

// eachRow calls use with every row, in any order and perhaps concurrently.
func (s *source) eachRow(use func(y int, row []byte)) {
	var team par.Team
	size := s.bounds.Size()
	buffers := make([]rowBuffer, team.Size())
	s.doBands(&team, size.Y, par.Func(func(seat, band int) {
		buffers[seat].reserve(size.X)
		for y := band * bandRows; y < min((band+1)*bandRows, size.Y); y++ {
			use(y, s.row(&buffers[seat], y, 0, size.X))
		}
	}))
}

// row returns columns [from, to) of row y, counted from the image's corner. The result is in buf or in the image itself.
func (s *source) row(buf *rowBuffer, y, from, to int) []byte {
	x, y, n := s.bounds.Min.X+from, s.bounds.Min.Y+y, to-from
	dst := buf.pix[:4*n]
	switch m := s.img.(type) {
	case *image.RGBA:
		src := m.Pix[m.PixOffset(x, y):][:4*n]
		if isOpaque(src) {
			return src
		}
		fill(dst, func(i int) color.RGBA { return unpremultiply(src[4*i], src[4*i+1], src[4*i+2], src[4*i+3]) })
	case *image.NRGBA:
		src := m.Pix[m.PixOffset(x, y):][:4*n]
		fill(dst, func(i int) color.RGBA { return color.RGBA{src[4*i], src[4*i+1], src[4*i+2], 255} })
	case *image.RGBA64:
		src := m.Pix[m.PixOffset(x, y):][:8*n]
		fill(dst, func(i int) color.RGBA { return unpremultiply(src[8*i], src[8*i+2], src[8*i+4], src[8*i+6]) })
	case *image.NRGBA64:
		src := m.Pix[m.PixOffset(x, y):][:8*n]
		fill(dst, func(i int) color.RGBA { return color.RGBA{src[8*i], src[8*i+2], src[8*i+4], 255} })
	case *image.Gray:
		src := m.Pix[m.PixOffset(x, y):][:n]
		fill(dst, func(i int) color.RGBA { return color.RGBA{src[i], src[i], src[i], 255} })
	case *image.Gray16:
		src := m.Pix[m.PixOffset(x, y):][:2*n]
		fill(dst, func(i int) color.RGBA { return color.RGBA{src[2*i], src[2*i], src[2*i], 255} })
	case *image.CMYK:
		src := m.Pix[m.PixOffset(x, y):][:4*n]
		fill(dst, func(i int) color.RGBA { return fromCMYK(src[4*i], src[4*i+1], src[4*i+2], src[4*i+3]) })
	case *image.Paletted:
		src := m.Pix[m.PixOffset(x, y):][:n]
		fill(dst, func(i int) color.RGBA { return s.palette[src[i]] })
	case *image.YCbCr:
		buf.readYCbCr(dst, m, x, y, s.planes)
	case *Image:
		src := m.row(y)[3*x:]
		fill(dst, func(i int) color.RGBA {
			return color.RGBA{nearestLevel(src[3*i]), nearestLevel(src[3*i+1]), nearestLevel(src[3*i+2]), 255}
		})
	default:
		s.readForeign(dst, x, y)
	}
	return dst
}

// readForeign reads a caller's own type of image, whose faults show only when a pixel is asked for.
func (s *source) readForeign(dst []byte, x, y int) {
	defer recoverMalformed(&s.err)
	fill(dst, func(i int) color.RGBA { return opaque(s.img.At(x+i, y)) })
}

// fill sets each pixel of dst. It is small enough for the compiler to inline along with pixel.
func fill(dst []byte, pixel func(i int) color.RGBA) {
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

// opaque drops c's alpha. Types that store a colour apart from alpha are read directly, since RGBA would multiply it away.
func opaque(c color.Color) color.RGBA {
	switch c := c.(type) {
	case color.NRGBA:
		return color.RGBA{c.R, c.G, c.B, 255}
	case color.NRGBA64:
		return color.RGBA{byte(c.R >> 8), byte(c.G >> 8), byte(c.B >> 8), 255}
	case color.NYCbCrA:
		return opaque(c.YCbCr)
	case color.CMYK:
		return fromCMYK(c.C, c.M, c.Y, c.K)
	}
	r, g, b, a := c.RGBA()
	return unpremultiply(byte(r>>8), byte(g>>8), byte(b>>8), byte(a>>8))
}

func unpremultiply(r, g, b, a byte) color.RGBA {
	if a == 0 || a == 255 {
		return color.RGBA{r, g, b, 255}
	}
	divide := func(v byte) byte { return clampByte(int32(v) * 255 / int32(a)) }
	return color.RGBA{divide(r), divide(g), divide(b), 255}
}

// fromCMYK rounds to nearest, as Pillow does; the standard library rounds down.
func fromCMYK(c, m, y, k byte) color.RGBA {
	light := func(ink byte) byte { return byte((uint32(255-ink)*uint32(255-k) + 127) / 255) }
	return color.RGBA{light(c), light(m), light(y), 255}
}
