// Package scanline has the inner loops of image decoding. Each works on a row, in integers, and gives the same bytes in
// Go as in the assembly that the program in internal/kernel/_asm writes.
//
// A pixel is four bytes, red, green, blue and alpha, unless it is called packed and lacks the last.
package scanline

// vectorShare is how many of n items a loop in assembly takes, at size items a step.
func vectorShare(n, size int) int {
	if !Vectors || n < size {
		return 0
	}
	return n - n%size
}

// Clamp limits v to a byte.
func Clamp(v int32) byte { return byte(min(max(v, 0), 255)) }

// FromYCbCr converts len(luma) pixels of full-range BT.601, with libjpeg's precision.
func FromYCbCr(dst, luma, cb, cr []byte) {
	dst, cb, cr = dst[:4*len(luma)], cb[:len(luma)], cr[:len(luma)]
	done := vectorShare(len(luma), lanes)
	if done > 0 {
		fromYCbCrVector(dst, luma[:done], cb, cr)
	}
	for i := done; i < len(luma); i++ {
		y, blue, red := int32(luma[i])<<16+1<<15, int32(cb[i])-128, int32(cr[i])-128
		p := (*[4]byte)(dst[4*i:])
		p[0] = Clamp((y + 91881*red) >> 16)
		p[1] = Clamp((y - 22554*blue - 46802*red) >> 16)
		p[2] = Clamp((y + 116130*blue) >> 16)
		p[3] = 255
	}
}

// FromGrey converts len(grey) pixels.
func FromGrey(dst, grey []byte) {
	for i, v := range grey {
		*(*[4]byte)(dst[4*i:]) = [4]byte{v, v, v, 255}
	}
}

// Dim scales the light that one ink leaves by the light that black leaves. It rounds to nearest, as Pillow does.
func Dim(light, black byte) byte { return byte((uint32(light)*uint32(black) + 127) / 255) }

// Double writes two samples for each of near[from:to], interpolated 3 to 1 between the nearest two on each axis. far is
// the next nearest row. The biases are added to the sixteenths of even and of odd samples.
func Double(dst, near, far []byte, from, to int, bias [2]int32) {
	column := func(i int) int32 { return 3*int32(near[i]) + int32(far[i]) }
	last := len(near) - 1
	for i := from; i < to; i++ {
		centre := 3 * column(i)
		dst[0] = byte((centre + column(max(i-1, 0)) + bias[0]) >> 4)
		dst[1] = byte((centre + column(min(i+1, last)) + bias[1]) >> 4)
		dst = dst[2:]
		if done := vectorShare(min(to, last)-i-1, 2*lanes); done > 0 {
			const twoHalves = 0x10001
			doubleVector(dst[:2*done], near[i:][:done+2], far[i:][:done+2], bias[0]*twoHalves, bias[1]*twoHalves)
			dst = dst[2*done:]
			i += done
		}
	}
}

// Heighten interpolates between two rows as Double does, and keeps their width. The bias is in quarters.
func Heighten(dst, near, far []byte, bias int) {
	for i, v := range near {
		dst[i] = byte((3*int(v) + int(far[i]) + bias) >> 2)
	}
}

// spare is the number of last pixels that assembly leaves to Go, since it reaches four bytes past a packed one.
const spare = 2

// Pack packs the pixels of src.
func Pack(dst, src []byte) {
	n := len(src) / 4
	dst = dst[:3*n]
	done := vectorShare(n-spare, lanes)
	if done > 0 {
		packVector(dst, src, done)
	}
	for i := done; i < n; i++ {
		*(*[3]byte)(dst[3*i:]) = [3]byte(src[4*i:])
	}
}

// Unpack fills dst with opaque pixels from packed ones.
func Unpack(dst, src []byte) {
	n := len(dst) / 4
	src = src[:3*n]
	done := vectorShare(n-spare, lanes)
	if done > 0 {
		unpackVector(dst, src, done)
	}
	for i := done; i < n; i++ {
		p := (*[3]byte)(src[3*i:])
		*(*[4]byte)(dst[4*i:]) = [4]byte{p[0], p[1], p[2], 255}
	}
}

// A Grid places rows in memory. Stride is negative where they run backwards.
type Grid struct {
	Pix           []byte
	Start, Stride int
}

// PackColumns packs each column of src, which has that width and height, into a row of dst.
func PackColumns(dst, src Grid, width, height int) {
	for x := range width {
		row := dst.Pix[dst.Start+x*dst.Stride:][:3*height]
		at := src.Start + 4*x
		for ; len(row) >= 4; row = row[3:] {
			*(*[4]byte)(row) = [4]byte(src.Pix[at:])
			at += src.Stride
		}
		*(*[3]byte)(row) = [3]byte(src.Pix[at:])
	}
}
