package pixels

import (
	"bytes"

	"github.com/vitshield/vitshield/internal/scanline"
)

// A layout says how PNG, TIFF or GIF stores a pixel, once its row is uncompressed.
type layout struct {
	bits         int // in a sample: 1, 2, 4, 8 or 16
	samples      int // in a pixel
	colours      int // of those samples: 1 for an index into palette, 3 for RGB, 4 for CMYK
	alpha        bool
	premultiply  bool // the colours were multiplied by alpha
	littleEndian bool
	palette      [256][4]byte
	clearKey     []byte // the stored bytes of the one pixel that is transparent
}

func (l *layout) rowBytes(width int) int { return (width*l.samples*l.bits + 7) / 8 }

// setGrey makes the palette a ramp.
func (l *layout) setGrey(inverted bool) {
	top := 1<<min(l.bits, 8) - 1
	for i := range top + 1 {
		v := byte(i * 255 / top)
		if inverted {
			v = 255 - v
		}
		l.palette[i] = [4]byte{v, v, v, 255}
	}
}

// setPalette takes three bytes a colour. Those that it lacks are black.
func (l *layout) setPalette(colours []byte) {
	for i := range l.palette {
		l.palette[i] = [4]byte{3: 255}
		if 3*i+3 <= len(colours) {
			copy(l.palette[i][:3], colours[3*i:])
		}
	}
}

// unpack fills dst with pixels of four bytes. A sample of 16 bits keeps its high byte.
func (l *layout) unpack(dst, row []byte) {
	width := len(dst) / 4
	switch plain := l.bits == 8 && l.colours == 3 && l.clearKey == nil && !l.premultiply; {
	case l.bits <= 8 && l.samples == 1:
		mask := byte(1<<l.bits - 1)
		for x := range width {
			bit := uint(x * l.bits)
			*(*[4]byte)(dst[4*x:]) = l.palette[row[bit/8]>>((8-uint(l.bits)-bit)%8)&mask]
		}
	case plain && l.samples == 3:
		scanline.Unpack(dst, row)
	case plain && l.samples == 4 && l.alpha:
		copy(dst, row)
	default:
		size := l.rowBytes(1)
		for x := range width {
			l.unpackPixel((*[4]byte)(dst[4*x:]), row[x*size:][:size])
		}
	}
}

func (l *layout) unpackPixel(p *[4]byte, stored []byte) {
	size, high := l.bits/8, 0
	if l.littleEndian {
		high = size - 1
	}
	sample := func(i int) byte { return stored[i*size+high] }
	switch l.colours {
	case 1:
		*p = l.palette[sample(0)]
	case 3:
		*p = [4]byte{sample(0), sample(1), sample(2), 255}
	case 4:
		c := fromCMYK(sample(0), sample(1), sample(2), sample(3))
		*p = [4]byte{c.R, c.G, c.B, 255}
	}
	switch {
	case l.clearKey != nil && bytes.Equal(stored, l.clearKey):
		p[3] = 0
	case l.premultiply && sample(l.colours) == 0:
		*p = [4]byte{}
	case l.premultiply:
		c := unpremultiply(p[0], p[1], p[2], sample(l.colours))
		*p = [4]byte{c.R, c.G, c.B, c.A}
	case l.alpha:
		p[3] = sample(l.colours)
	}
}

// rowWorkingBytes is enough for a decompressor, and for a few rows of up to 16 bytes a pixel.
func rowWorkingBytes(width int) int64 { return 1<<17 + 40*int64(width) }
