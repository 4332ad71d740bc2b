package pixels

import "image"

// readYCbCr fills dst with the pixels of m from (x, y) onwards. Chroma that is stored at half size is interpolated, 3 to 1
// between the nearest two samples on each axis, with the rounding of libjpeg or libwebp; Go's own At would repeat it.
func (b *rowBuffer) readYCbCr(dst []byte, m *image.YCbCr, x, y int, webp bool) {
	n := len(dst) / 4
	luma := m.Y[m.YOffset(x, y):][:n]
	convert := fromJPEG
	if webp {
		convert = fromWebP
	}
	ratio := m.SubsampleRatio
	halfWidth := ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio422
	halfHeight := ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio440
	if halfWidth && m.Rect.Dx() <= 4 && !webp { // too narrow for libjpeg to interpolate
		halfWidth, halfHeight = false, false
	}
	far := y
	if halfHeight {
		far = min(max(y+4*(y&1)-2, m.Rect.Min.Y), m.Rect.Max.Y-1)
	}
	bias := [2]uint16{8, 8}
	for i, v := range luma {
		side := x + i
		if halfWidth {
			side = min(max(side+4*(side&1)-2, m.Rect.Min.X), m.Rect.Max.X-1)
		}
		switch {
		case webp:
		case halfWidth && halfHeight:
			bias = [2]uint16{8, 7}
		case halfWidth:
			bias = [2]uint16{4, 8}
		case halfHeight:
			bias = [2]uint16{4 + 4*uint16(y&1), 4 + 4*uint16(y&1)}
		}
		p, q, r, s := m.COffset(x+i, y), m.COffset(side, y), m.COffset(x+i, far), m.COffset(side, far)
		at := func(c []byte) int32 {
			return int32(9*uint16(c[p])+3*uint16(c[q])+3*uint16(c[r])+uint16(c[s])+bias[(x+i)&1]) >> 4
		}
		dst[4*i], dst[4*i+1], dst[4*i+2] = convert(int32(v), at(m.Cb), at(m.Cr))
		dst[4*i+3] = 255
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
