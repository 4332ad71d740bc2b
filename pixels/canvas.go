package pixels

import (
	"bytes"
	"cmp"
	"context"
	"image"

	"github.com/vitshield/vitshield/internal/par"
	"github.com/vitshield/vitshield/internal/scanline"
)

// A canvas is the memory of a decoded image. Rows are turned upright as they are put on it, so no second copy is made.
type canvas struct {
	pix        []byte
	size       image.Point // upright
	pixelBytes int
	// The file's pixel (x, y) starts at pix[corner + x*xStep + y*yStep].
	corner, xStep, yStep int
}

func pixelBytes(alpha bool) int {
	if alpha {
		return 4
	}
	return 3
}

// newCanvas takes the size in the file, and the EXIF orientation. Values outside 2 to 8 turn nothing.
func newCanvas(ctx context.Context, size image.Point, orientation int, alpha bool) (*canvas, error) {
	n := pixelBytes(alpha)
	c := &canvas{size: size, pixelBytes: n, xStep: n, yStep: n * size.X}
	if orientation >= 5 && orientation <= 8 {
		c.size = image.Pt(size.Y, size.X)
		c.xStep, c.yStep = n*size.Y, n
	}
	if orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8 {
		c.corner += (size.X - 1) * c.xStep
		c.xStep = -c.xStep
	}
	if orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7 {
		c.corner += (size.Y - 1) * c.yStep
		c.yStep = -c.yStep
	}
	pix, err := allocate(ctx, n*size.X*size.Y)
	c.pix = pix
	return c, err
}

// allocate doesn't keep a cancelled caller waiting while the runtime clears hundreds of megabytes.
func allocate(ctx context.Context, n int) ([]byte, error) {
	if n < 1<<26 {
		return make([]byte, n), nil
	}
	return par.Detach(ctx, func() ([]byte, error) { return make([]byte, n), nil })
}

func (c *canvas) image() image.Image {
	r := image.Rectangle{Max: c.size}
	if c.pixelBytes == 3 {
		return &packed{pix: c.pix, stride: 3 * c.size.X, rect: r}
	}
	return &image.NRGBA{Pix: c.pix, Stride: 4 * c.size.X, Rect: r}
}

func (c *canvas) draw(ctx context.Context, f frame) error {
	err := f.draw(ctx, func(s strip) {
		s.x += f.area.Min.X
		s.y += f.area.Min.Y
		c.put(s, f.blends)
	})
	return cmp.Or(ctx.Err(), err)
}

// fill gives an area one colour, unless ctx ends first.
func (c *canvas) fill(ctx context.Context, area image.Rectangle, colour [4]byte) {
	row := strip{pix: bytes.Repeat(colour[:], area.Dx()), width: area.Dx(), x: area.Min.X}
	for row.y = area.Min.Y; row.y < area.Max.Y && ctx.Err() == nil; row.y++ {
		c.put(row, false)
	}
}

func (c *canvas) put(s strip, blend bool) {
	start, step := c.corner+s.x*c.xStep+s.y*c.yStep, c.xStep*(1+s.gap)
	rowBytes := 4 * s.width
	if c.pixelBytes == 3 && max(c.yStep, -c.yStep) == 3 && len(s.pix) > rowBytes {
		c.putColumns(s, start, step)
		return
	}
	for pix := s.pix; len(pix) > 0; pix = pix[rowBytes:] {
		switch row := pix[:rowBytes]; {
		case blend:
			for i := range s.width {
				over((*[4]byte)(c.pix[start+i*step:]), [4]byte(row[4*i:]))
			}
		case c.pixelBytes == 3 && step == 3:
			scanline.Pack(c.pix[start:], row)
		case c.pixelBytes == 3:
			for i := range s.width {
				*(*[3]byte)(c.pix[start+i*step:]) = [3]byte(row[4*i:])
			}
		case step == 4:
			copy(c.pix[start:], row)
		default:
			for i := range s.width {
				*(*[4]byte)(c.pix[start+i*step:]) = [4]byte(row[4*i:])
			}
		}
		start += c.yStep
	}
}

// putColumns puts a strip whose columns are the canvas's rows, as in a photograph taken upright.
func (c *canvas) putColumns(s strip, start, step int) {
	dst := scanline.Grid{Pix: c.pix, Start: start, Stride: step}
	src := scanline.Grid{Pix: s.pix, Stride: 4 * s.width}
	rows := len(s.pix) / src.Stride
	if c.yStep < 0 {
		dst.Start += (rows - 1) * c.yStep
		src.Start = (rows - 1) * src.Stride
		src.Stride = -src.Stride
	}
	scanline.PackColumns(dst, src, s.width, rows)
}
