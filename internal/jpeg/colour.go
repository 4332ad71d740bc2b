package jpeg

import "github.com/vitshield/vitshield/internal/scanline"

// A seat is one thread's memory for a row of units in pixels, and for a row of each component at full size.
type seat []byte

func (f *File) lineBytes() int { return 8 * f.wide * f.across }
func (f *File) seatBytes() int { return 4 * (f.lineBytes() + 8*f.tall*f.Width) }

// samplesFrom returns the ring from the start of a row of samples.
func (c *component) samplesFrom(y int) []byte {
	stride := 8 * c.stride
	return c.samples[y%(len(c.samples)/stride)*stride:]
}

// colour returns the pixels of a row of units.
func (f *File) colour(s *seat, row int) []byte {
	if *s == nil {
		*s = make(seat, f.seatBytes())
	}
	lines, pixels := (*s)[:4*f.lineBytes()], (*s)[4*f.lineBytes():]
	top := 8 * f.tall * row
	rows := min(8*f.tall, f.Height-top)
	for y := range rows {
		var planes [4][]byte
		for i := range f.components {
			planes[i] = f.fullRow(lines[i*f.lineBytes():], &f.components[i], top+y)[:f.Width]
		}
		f.colours.convert(pixels[4*f.Width*y:][:4*f.Width], &planes)
	}
	return pixels[:4*f.Width*rows]
}

// fullRow returns a component's samples for row y of the image, in its ring or in buf. As in libjpeg, samples at half
// size are interpolated, with rounding that alternates, and all others are repeated.
func (f *File) fullRow(buf []byte, c *component, y int) []byte {
	wider, taller := f.wide/c.wide, f.tall/c.tall
	near := c.samplesFrom(y / taller)[:c.width]
	far := near
	if taller == 2 {
		far = c.samplesFrom(min(max(y/2+2*(y&1)-1, 0), c.height-1))[:c.width]
	}
	switch {
	case wider == 1 && taller == 2:
		scanline.Heighten(buf, near, far, 1+y&1)
	case wider == 1:
		return near
	case wider == 2 && taller == 1 && c.width > 2:
		scanline.Double(buf, near, far, 0, c.width, [2]int32{4, 8})
	case wider == 2 && taller == 2 && c.width > 2:
		scanline.Double(buf, near, far, 0, c.width, [2]int32{8, 7})
	default:
		for i, v := range near {
			for j := range wider {
				buf[i*wider+j] = v
			}
		}
	}
	return buf
}

func (space colourSpace) convert(dst []byte, planes *[4][]byte) {
	switch space {
	case grey:
		scanline.FromGrey(dst, planes[0])
	case yCbCr, ycck:
		scanline.FromYCbCr(dst, planes[0], planes[1], planes[2])
	default:
		green, blue := planes[1], planes[2]
		for x, red := range planes[0] {
			*(*[4]byte)(dst[4*x:]) = [4]byte{red, green[x], blue[x], 255}
		}
	}
	var invert byte
	if space == ycck {
		invert = 255
	}
	for x, black := range planes[3] {
		p := (*[4]byte)(dst[4*x:])
		p[0] = scanline.Dim(p[0]^invert, black)
		p[1] = scanline.Dim(p[1]^invert, black)
		p[2] = scanline.Dim(p[2]^invert, black)
	}
}
