package scanline

// A Block is the quantised coefficients of 8 by 8 samples, row by row.
type Block [64]int16

// dctLimit bounds the values that go into either pass of the transform. Those of any picture are under half of it. Beyond
// it libjpeg-turbo's 16-bit arithmetic overflows, in a different way on each kind of CPU.
const dctLimit = 1 << 14

// InverseDCT writes the eight rows of samples of some blocks, side by side, with the arithmetic of libjpeg's accurate
// integer method. steps is the quantisation table. It reports false if the coefficients are too large to be a picture.
func InverseDCT(dst []byte, stride int, blocks []Block, steps *[64]int32) bool {
	dst = dst[:7*stride+8*len(blocks)]
	var scratch [64]int32
	if vectorShare(len(blocks), 1) > 0 {
		return uint32(inverseDCTVector(dst, stride, blocks, steps, &scratch)) < 2*dctLimit
	}
	var spread int32
	for i := range blocks {
		block := &blocks[i]
		for x := range 8 {
			column := (*[8]int32)(scratch[8*x:])
			for y := range column {
				column[y] = int32(block[8*y+x]) * steps[8*y+x]
				spread |= column[y] + dctLimit
			}
			transform(column, 1<<10)
		}
		for y := range 8 {
			var row [8]int32
			for x := range row {
				row[x] = scratch[8*x+y] >> 11
				spread |= row[x] + dctLimit
			}
			transform(&row, 1<<17+128<<18)
			samples := (*[8]byte)(dst[y*stride+8*i:])
			for x, v := range &row {
				samples[x] = Clamp(v >> 18)
			}
		}
	}
	return uint32(spread) < 2*dctLimit
}

// transform is the inverse DCT of Loeffler, Ligtenberg and Moschytz, with factors of 13 fractional bits.
func transform(v *[8]int32, bias int32) {
	mean := v[0]<<13 + bias
	if v[1]|v[2]|v[3]|v[4]|v[5]|v[6]|v[7] == 0 {
		*v = [8]int32{mean, mean, mean, mean, mean, mean, mean, mean}
		return
	}
	shared := (v[1] + v[3] + v[5] + v[7]) * 9633
	of37, of15 := shared-(v[3]+v[7])*16069, shared-(v[1]+v[5])*3196
	of17, of35 := (v[1]+v[7])*-7373, (v[3]+v[5])*-20995
	odd0, odd1 := v[1]*12299+of17+of15, v[3]*25172+of35+of37
	odd2, odd3 := v[5]*16819+of35+of15, v[7]*2446+of17+of37

	of26 := (v[2] + v[6]) * 4433
	outer, outerTerm := mean+v[4]<<13, of26+v[2]*6270
	inner, innerTerm := mean-v[4]<<13, of26-v[6]*15137
	v[0], v[7] = outer+outerTerm+odd0, outer+outerTerm-odd0
	v[1], v[6] = inner+innerTerm+odd1, inner+innerTerm-odd1
	v[2], v[5] = inner-innerTerm+odd2, inner-innerTerm-odd2
	v[3], v[4] = outer-outerTerm+odd3, outer-outerTerm-odd3
}
