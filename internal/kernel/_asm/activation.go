package main

import "math"

const signBit = 1 << 31

// mapValues writes y of each vector of the argument src to dst.
func (f *function) mapValues(y func(x vec) vec) {
	dst, src := f.matrix("dst"), f.matrix("src")
	f.eachRow("src", []cursor{dst, src}, func() {
		f.eachVector(func() { f.write(dst.row, y(f.read(src.row))) })
	})
}

// mapSlopes writes the slope at each vector of the argument src, times grad, to dst.
func (f *function) mapSlopes(slope func(x vec) vec) {
	dst, src, grad := f.matrix("dst"), f.matrix("src"), f.matrix("grad")
	f.eachRow("src", []cursor{dst, src, grad}, func() {
		f.eachVector(func() { f.write(dst.row, f.result(mul, slope(f.read(src.row)), f.read(grad.row))) })
	})
}

// GELU and swish are x·g(x) for a gate with g(-x) = 1 - g(x). Both are computed from the tail g(-|x|), which is small
// where precision matters.

// gated turns x into max(x, 0) - |x|·tail.
func (f *function) gated(x, size, tail vec) vec {
	f.apply(maximum, x, f.float(0))
	f.binary(mulSub, x, size, tail)
	return x
}

// gatedSlope turns tail into 1/2 + sign(x)(1/2 - tail + |x|·density), where density is the gate's slope.
func (f *function) gatedSlope(x, size, tail, density vec) vec {
	slope := tail
	f.binary(sub, slope, f.float(0.5), tail)
	f.binary(mulAdd, slope, size, density)
	f.apply(xor, slope, f.result(and, x, f.constant(signBit)))
	f.apply(add, slope, f.float(0.5))
	return slope
}

// normalTail returns |x| and Φ(-|x|). The polynomial is the minimax fit to the
// tail's base-2 logarithm, weighted for an error of 7e-7 in Φ and in GELU. It
// falls without end, so the tail reaches 0 with no clamp.
func (f *function) normalTail(x vec) (size, tail vec) {
	size = f.result(and, x, f.constant(signBit-1))
	tail = f.polynomial(size, -1, -1.15107016, -0.459368184, -0.0523880648, 0.00730067968, -0.000502870796)
	f.exp2(tail)
	return size, tail
}

func gelu(f *function) {
	f.mapValues(func(x vec) vec {
		size, tail := f.normalTail(x)
		return f.gated(x, size, tail)
	})
}

func geluBack(f *function) {
	f.mapSlopes(func(x vec) vec {
		size, tail := f.normalTail(x)
		density := f.polynomial(f.result(mul, x, x), -math.Log2(2*math.Pi)/2, -math.Log2E/2)
		f.exp2(density)
		return f.gatedSlope(x, size, tail, density)
	})
}

// logisticTail returns |x|, bx², and σ(-|ax + bx³|).
func (f *function) logisticTail(x, a, b vec) (size, curve, tail vec) {
	size = f.result(and, x, f.constant(signBit-1))
	curve, tail = f.vec(), f.vec()
	f.binary(minimum, tail, f.float(128), size) // the tail is 0 by then, and the square stays finite
	f.binary(mul, curve, tail, tail)
	f.apply(mul, curve, b)
	f.scope(func() {
		f.apply(mul, tail, f.result(add, curve, a))
		f.apply(mul, tail, f.float(-math.Log2E))
	})
	f.exp2(tail)
	f.scope(func() { f.apply(div, tail, f.result(add, tail, f.float(1))) })
	return size, curve, tail
}

func swish(f *function) {
	a, b := f.spreadArg("a"), f.spreadArg("b")
	f.mapValues(func(x vec) vec {
		size, _, tail := f.logisticTail(x, a, b)
		return f.gated(x, size, tail)
	})
}

func swishBack(f *function) {
	a, b := f.spreadArg("a"), f.spreadArg("b")
	f.mapSlopes(func(x vec) vec {
		size, density, tail := f.logisticTail(x, a, b)
		f.apply(mul, density, f.float(3))
		f.apply(add, density, a)
		f.apply(mul, density, tail)
		f.binary(mulSub, density, density, tail) // (a + 3bx²)·tail·(1 - tail)
		return f.gatedSlope(x, size, tail, density)
	})
}

func relu(f *function) {
	zero := f.zeros()
	f.mapValues(func(x vec) vec { return f.result(maximum, zero, x) })
}

// reluBack reads x's bits as an integer, which is at least 1 if x is positive and at most 0 if it isn't.
func reluBack(f *function) {
	f.mapSlopes(func(x vec) vec {
		f.unary(toFloat, x, x)
		f.apply(maximum, x, f.float(0))
		f.apply(minimum, x, f.float(1))
		return x
	})
}
