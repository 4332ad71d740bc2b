package main

// limit keeps v between lo and hi, unless it is NaN.
func (f *function) limit(v, lo, hi vec) {
	f.binary(maximum, v, lo, v)
	f.binary(minimum, v, hi, v)
}

func clamp(f *function) {
	dst, x, lo, hi := f.slice("dst"), f.slice("x"), f.spreadArg("lo"), f.spreadArg("hi")
	f.setWidth("dst_len")
	f.eachVector(func() {
		v := f.read(x)
		f.limit(v, lo, hi)
		f.write(dst, v)
	})
}

// stepBySign finds a sign by magnifying the smallest float32 past one, and limiting the result.
func stepBySign(f *function) {
	x, grad, centre, size, radius := f.slice("x"), f.slice("grad"), f.slice("centre"), f.spreadArg("size"), f.spreadArg("radius")
	zero, one, minusOne, huge := f.zeros(), f.inRegister(f.float(1)), f.inRegister(f.float(-1)), f.inRegister(f.float(0x1p75))
	f.setWidth("x_len")
	f.eachVector(func() {
		v, c := f.read(grad), f.read(centre)
		f.apply(mul, v, huge)
		f.apply(mul, v, huge)
		f.limit(v, minusOne, one)
		f.apply(mul, v, size)
		f.apply(add, v, f.read(x))
		f.limit(v, f.result(sub, c, radius), f.result(add, c, radius))
		f.limit(v, zero, one)
		f.write(x, v)
	})
}
