package main

import (
	"fmt"
	"math"
	"strings"
)

// vectorRoutines writes a target's routines, and the table of them.
func (file *file) vectorRoutines(t target) {
	table := fmt.Sprintf("\nvar routines%s = vectorRoutines{\nlanes: %d,\n", t.name, t.lanes)
	for _, r := range []struct {
		declaration string
		write       func(*function)
	}{
		{"transpose(dst, src Matrix)", transpose},
		{"widen(dst, src Matrix)", widen},
		{"bounds(ranges []rowRange, src Matrix)", bounds},
		{"quantize(dst []int8, stride int, src Matrix, grids []grid)", quantize},
		{"sumBytes(words []float32) (sum int32)", sumBytes},
		{"softmax(dst, src Matrix, scale float32)", softmax},
		{"softmaxBack(dst, probs, grad Matrix, scale float32)", softmaxBack},
		{"layerNorm(dst, src Matrix, gain, bias []float32, eps float32)", layerNorm},
		{"layerNormBack(dst, src, grad Matrix, gain []float32, eps float32)", layerNormBack},
		{"gelu(dst, src Matrix)", gelu},
		{"geluBack(dst, src, grad Matrix)", geluBack},
		{"relu(dst, src Matrix)", relu},
		{"reluBack(dst, src, grad Matrix)", reluBack},
		{"swish(dst, src Matrix, a, b float32)", swish},
		{"swishBack(dst, src, grad Matrix, a, b float32)", swishBack},
		{"larger(dst, a, b []float32)", larger},
		{"clamp(dst, x []float32, lo, hi float32)", clamp},
		{"stepBySign(x, grad, centre []float32, size, radius float32)", stepBySign},
		{"add(dst, a, b []float32)", func(f *function) { combine(f, add) }},
		{"sub(dst, a, b []float32)", func(f *function) { combine(f, sub) }},
		{"mul(dst, a, b []float32)", func(f *function) { combine(f, mul) }},
		{"scale(dst, x []float32, a float32)", func(f *function) { scale(f, mul) }},
		{"axpy(dst, x []float32, a float32)", func(f *function) { scale(f, mulAdd) }},
		{"dot(a, b []float32) (sum float32)", dot},
		{"scaleWhere(dst, plus Matrix, bits []uint64, laneBits []uint32, factor float32)", func(f *function) { scaleWhere(f, false) }},
		{"scaleWhereAdd(dst, plus Matrix, bits []uint64, laneBits []uint32, factor float32)", func(f *function) { scaleWhere(f, true) }},
	} {
		name, signature, _ := strings.Cut(r.declaration, "(")
		file.function(t, name+t.name, "("+signature, r.write)
		table += fmt.Sprintf("%s: %[1]s%s,\n", name, t.name)
	}
	file.declarations.WriteString(table + "}\n")
}

func combine(f *function, o op) {
	dst, a, b := f.slice("dst"), f.slice("a"), f.slice("b")
	f.setWidth("dst_len")
	f.eachVector(func() { f.write(dst, f.result(o, f.read(a), f.read(b))) })
}

// scale multiplies x by a, with o being mul or mulAdd.
func scale(f *function, o op) {
	dst, x, a := f.slice("dst"), f.slice("x"), f.spreadArg("a")
	f.setWidth("dst_len")
	f.eachVector(func() {
		var y vec
		if o == mulAdd {
			y = f.read(dst)
		} else {
			y = f.vec()
		}
		f.binary(o, y, a, f.read(x))
		f.write(dst, y)
	})
}

// scaleWhere turns each lane's bit into m, 0 or 1, and multiplies by m*factor + (1-m), which is exact for both.
func scaleWhere(f *function, adding bool) {
	dst, plus, bits, factor := f.matrix("dst"), f.matrix("plus"), f.slice("bits"), f.spreadArg("factor")
	laneBits, one := f.inRegister(vectorAt(f.slice("laneBits"), 0)), f.inRegister(f.float(1))
	f.eachRow("dst", []cursor{dst, plus, {bits, imm(8)}}, func() {
		word := f.intFrom(fmt.Sprintf("(%s)", bits))
		f.eachVector(func() {
			m := f.vec()
			f.spreadInt(m, word)
			f.integer(shiftRight, word, imm(f.lanes))
			f.apply(and, m, laneBits)
			f.unary(toFloat, m, m)
			f.apply(minimum, m, one)
			y := f.result(sub, one, m)
			f.binary(mulAdd, y, m, factor)
			f.apply(mul, y, f.read(dst.row))
			if adding {
				f.apply(add, y, f.read(plus.row))
			}
			f.write(dst.row, y)
		})
	})
}

func (f *function) dot(a, b gpr) vec {
	return f.sum(func() vec { return f.result(mul, f.read(a), f.read(b)) })
}

func dot(f *function) {
	a, b := f.slice("a"), f.slice("b")
	f.setWidth("a_len")
	f.storeFirst(f.arg("sum"), f.dot(a, b))
}

// polynomial evaluates coefficients, the constant one first, at x.
func (f *function) polynomial(x vec, coefficients ...float64) vec {
	p, last := f.vec(), len(coefficients)-1
	f.unary(move, p, f.float(coefficients[last]))
	for i := last - 1; i >= 0; i-- {
		f.horner(p, x, f.float(coefficients[i]))
	}
	return p
}

// exp2 replaces x, which is at most 0, by 2^x: exactly 0 below -126.5, and NaN for NaN.
func (f *function) exp2(x vec) {
	f.scope(func() {
		// Adding this leaves round(x)+127 in the low bits, which shift into an exponent.
		rounder := f.float(3<<22 + 127)
		f.binary(maximum, x, f.float(-127), x)
		power := f.result(add, x, rounder)
		f.apply(sub, x, f.result(sub, power, rounder))
		f.shiftLanes(power, power, 23)
		// The minimax fit to 2^x on [-0.5, 0.5]; its relative error is 1e-7.
		f.binary(mul, x, power, f.polynomial(x, 1, 0.693146978, 0.24022242, 0.0555073375, 0.00967151667, 0.00132647387))
	})
}

func softmax(f *function) {
	dst, src, scale := f.matrix("dst"), f.matrix("src"), f.spreadArg("scale")
	f.apply(mul, scale, f.float(math.Log2E))
	f.eachRow("src", []cursor{dst, src}, func() {
		top := f.vec()
		f.unary(move, top, f.float(math.Inf(-1)))
		f.eachVector(func() { f.apply(maximum, top, f.pad(f.read(src.row), math.Inf(-1))) })
		f.reduce(maximum, top)
		total := f.sum(func() vec {
			x := f.read(src.row)
			f.apply(sub, x, top)
			f.apply(mul, x, scale)
			f.exp2(x)
			f.write(dst.row, x)
			return f.pad(x, 0)
		})
		f.binary(div, total, f.float(1), total)
		f.eachVector(func() { f.write(dst.row, f.result(mul, f.read(dst.row), total)) })
	})
}

func softmaxBack(f *function) {
	dst, probs, grad, scale := f.matrix("dst"), f.matrix("probs"), f.matrix("grad"), f.spreadArg("scale")
	f.eachRow("dst", []cursor{dst, probs, grad}, func() {
		mean := f.dot(probs.row, grad.row)
		f.eachVector(func() {
			g := f.read(grad.row)
			f.apply(sub, g, mean)
			f.apply(mul, g, f.result(mul, f.read(probs.row), scale))
			f.write(dst.row, g)
		})
	})
}

// A normaliser standardises the rows of the argument src.
type normaliser struct {
	*function
	src                       cursor
	count, eps, mean, inverse vec
}

func newNormaliser(f *function) *normaliser {
	n := &normaliser{function: f, src: f.matrix("src"), count: f.vec(), eps: f.spreadArg("eps")}
	f.scope(func() { f.spreadInt(n.count, f.intFrom(f.arg("src_Cols"))) })
	f.unary(toFloat, n.count, n.count)
	return n
}

func (n *normaliser) average(term func() vec) vec {
	total := n.sum(term)
	n.apply(div, total, n.count)
	return total
}

// measure finds the moments of the current row.
func (n *normaliser) measure() {
	n.mean = n.average(func() vec { return n.read(n.src.row) })
	n.inverse = n.average(func() vec {
		x := n.pad(n.centred(), 0)
		return n.result(mul, x, x)
	})
	n.apply(add, n.inverse, n.eps)
	n.unary(sqrt, n.inverse, n.inverse)
	n.binary(div, n.inverse, n.float(1), n.inverse)
}

func (n *normaliser) centred() vec {
	x := n.read(n.src.row)
	n.apply(sub, x, n.mean)
	return x
}

func (n *normaliser) standardised() vec {
	x := n.centred()
	n.apply(mul, x, n.inverse)
	return x
}

func layerNorm(f *function) {
	n, dst, gain, bias := newNormaliser(f), f.matrix("dst"), f.slice("gain"), f.slice("bias")
	f.eachRow("src", []cursor{dst, n.src}, func() {
		n.measure()
		f.eachVector(func() {
			y := f.read(bias)
			f.binary(mulAdd, y, n.standardised(), f.read(gain))
			f.write(dst.row, y)
		})
	})
}

func layerNormBack(f *function) {
	n, dst, grad, gain := newNormaliser(f), f.matrix("dst"), f.matrix("grad"), f.slice("gain")
	scaled := func() vec {
		g := f.read(grad.row)
		f.apply(mul, g, f.read(gain))
		return g
	}
	f.eachRow("src", []cursor{dst, n.src, grad}, func() {
		n.measure()
		shift := n.average(scaled)
		slope := n.average(func() vec { return f.result(mul, scaled(), n.standardised()) })
		f.eachVector(func() {
			g := scaled()
			f.apply(sub, g, shift)
			f.apply(sub, g, f.result(mul, n.standardised(), slope))
			f.apply(mul, g, n.inverse)
			f.write(dst.row, g)
		})
	})
}

// larger takes both orders of the operands, which agree unless one is NaN, so that a NaN in either is kept.
func larger(f *function) {
	dst, a, b := f.slice("dst"), f.slice("a"), f.slice("b")
	f.setWidth("dst_len")
	f.eachVector(func() {
		x, y := f.read(a), f.read(b)
		f.write(dst, f.result(or, f.result(maximum, x, y), f.result(maximum, y, x)))
	})
}
