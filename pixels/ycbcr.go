package pixels

import "image"

// A planeKind says what the planes of an [image.YCbCr] hold.
type planeKind int

const (
	jpegPlanes planeKind = iota // full range, as the type itself has it
	webpPlanes                  // limited range
	rgbPlanes                   // red, green and blue
)

// readYCbCr fills dst with the pixels of m from (x, y) onwards, as libjpeg or libwebp would give them.
func (b *rowBuffer) readYCbCr(dst []byte, m *image.YCbCr, x, y int, planes planeKind) {
	n, webp := len(dst)/4, planes == webpPlanes
	luma := m.Y[m.YOffset(x, y):][:n]
	cb, cr := chromaRow(b.cb, m, m.Cb, x, y, n, webp)[:n], chromaRow(b.cr, m, m.Cr, x, y, n, webp)[:n]
	convert, done := fromJPEG, 0
	switch planes {
	case jpegPlanes:
		done = vectorShare(n, 8)
	case webpPlanes:
		convert = fromWebP
	case rgbPlanes:
		convert = func(r, g, b int32) (_, _, _ byte) { return byte(r), byte(g), byte(b) }
	}
	if done > 0 {
		fromJPEGVector(dst, luma[:done], cb, cr)
	}
	for i := done; i < n; i++ {
		r, g, b := convert(int32(luma[i]), int32(cb[i]), int32(cr[i]))
		*(*[4]byte)(dst[4*i:]) = [4]byte{r, g, b, 255}
	}
}

// chromaRow returns a sample of plane for each of n pixels from (x, y), using buf, which has room for n+2. Chroma stored at
// half size is interpolated, 3 to 1 between the nearest two samples on each axis, where Go's own At would repeat it.
func chromaRow(buf []byte, m *image.YCbCr, plane []byte, x, y, n int, webp bool) []byte {
	ratio, r := m.SubsampleRatio, m.Rect
	if ratio == image.YCbCrSubsampleRatio444 {
		return plane[m.COffset(x, y):]
	}
	halfWidth := ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio422
	// libjpeg repeats quarter-size chroma, and rows of one or two samples. Left of or above zero, Go's layout is irregular.
	if ratio != image.YCbCrSubsampleRatio440 && (!halfWidth || r.Dx() <= 4 && !webp) || r.Min.X < 0 || r.Min.Y < 0 {
		for i := range n {
			buf[i] = plane[m.COffset(x+i, y)]
		}
		return buf
	}
	farY := min(max(y+4*(y&1)-2, r.Min.Y), r.Max.Y-1)
	if !halfWidth {
		near, far := plane[m.COffset(x, y):][:n], plane[m.COffset(x, farY):][:n]
		for i := range near {
			buf[i] = byte((3*int(near[i]) + int(far[i]) + 1 + y&1) >> 2)
		}
		return buf
	}
	bias := [2]uint32{8, 7} // libjpeg alternates its rounding between even and odd columns
	if webp {
		bias = [2]uint32{8, 8}
	} else if ratio == image.YCbCrSubsampleRatio422 {
		bias, farY = [2]uint32{4, 8}, y
	}
	corner := r.Min.X / 2
	samples := (r.Max.X+1)/2 - corner
	near, far := plane[m.COffset(r.Min.X, y):][:samples], plane[m.COffset(r.Min.X, farY):][:samples]
	double(buf, near, far, x/2-corner, (x+n+1)/2-corner, bias)
	return buf[x&1:]
}

// double writes two interpolated samples for each of near[from:to].
func double(dst, near, far []byte, from, to int, bias [2]uint32) {
	column := func(i int) uint32 { return 3*uint32(near[i]) + uint32(far[i]) }
	last := len(near) - 1
	for i := from; i < to; i, dst = i+1, dst[2:] {
		centre := 3 * column(i)
		dst[0], dst[1] = byte((centre+column(max(i-1, 0))+bias[0])>>4), byte((centre+column(min(i+1, last))+bias[1])>>4)
		if done := vectorShare(min(to, last)-i-1, 16); done > 0 {
			doubleVector(dst[2:][:2*done], near[i:][:done+2], far[i:][:done+2], bias[0], bias[1])
			i, dst = i+done, dst[2*done:]
		}
	}
}

// fromJPEG converts full-range BT.601 with libjpeg's precision.
func fromJPEG(y, cb, cr int32) (r, g, b byte) {
	y, cb, cr = y<<16+1<<15, cb-128, cr-128
	return clampByte((y + 91881*cr) >> 16), clampByte((y - 22554*cb - 46802*cr) >> 16), clampByte((y + 116130*cb) >> 16)
}

// fromWebP converts limited-range BT.601 with libwebp's precision.
func fromWebP(y, cb, cr int32) (r, g, b byte) {
	y = 19077 * y >> 8
	return clampByte((y + 26149*cr>>8 - 14234) >> 6),
		clampByte((y - 6419*cb>>8 - 13320*cr>>8 + 8708) >> 6),
		clampByte((y + 33050*cb>>8 - 17685) >> 6)
}
