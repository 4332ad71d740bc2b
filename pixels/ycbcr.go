package pixels

import (
	"image"

	"github.com/vitshield/vitshield/internal/scanline"
)

// A planeKind says what the planes of an [image.YCbCr] hold.
type planeKind int

const (
	jpegPlanes planeKind = iota // full range, as the type itself has it
	webpPlanes                  // limited range
)

// readYCbCr fills dst with the pixels of m from (x, y) onwards, as libjpeg or libwebp would give them.
func (b *rowBuffer) readYCbCr(dst []byte, m *image.YCbCr, x, y int, planes planeKind) {
	n, webp := len(dst)/4, planes == webpPlanes
	luma := m.Y[m.YOffset(x, y):][:n]
	cb, cr := chromaRow(b.cb, m, m.Cb, x, y, n, webp)[:n], chromaRow(b.cr, m, m.Cr, x, y, n, webp)[:n]
	if !webp {
		scanline.FromYCbCr(dst, luma, cb, cr)
		return
	}
	for i := range n {
		r, g, b := fromWebP(int32(luma[i]), int32(cb[i]), int32(cr[i]))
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
		scanline.Heighten(buf, near, far, 1+y&1)
		return buf
	}
	bias := [2]int32{8, 7} // libjpeg alternates its rounding between even and odd columns
	if webp {
		bias = [2]int32{8, 8}
	} else if ratio == image.YCbCrSubsampleRatio422 {
		bias, farY = [2]int32{4, 8}, y
	}
	corner := r.Min.X / 2
	samples := (r.Max.X+1)/2 - corner
	near, far := plane[m.COffset(r.Min.X, y):][:samples], plane[m.COffset(r.Min.X, farY):][:samples]
	scanline.Double(buf, near, far, x/2-corner, (x+n+1)/2-corner, bias)
	return buf[x&1:]
}

// fromWebP converts limited-range BT.601 with libwebp's precision.
func fromWebP(y, cb, cr int32) (r, g, b byte) {
	y = 19077 * y >> 8
	return scanline.Clamp((y + 26149*cr>>8 - 14234) >> 6),
		scanline.Clamp((y - 6419*cb>>8 - 13320*cr>>8 + 8708) >> 6),
		scanline.Clamp((y + 33050*cb>>8 - 17685) >> 6)
}
