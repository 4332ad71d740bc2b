package kernel

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
)

// rowTolerance is how far a row function may be from its portable twin, for values near one. Products must agree exactly.
const rowTolerance = 1e-5

// Check reports a value of VITSHIELD_KERNEL that names no path of this build, or a path that computes wrongly on this
// CPU, as under a faulty emulator. It tries what a model at p uses, once.
func Check(p Precision) error {
	if p == F32 {
		return cmp.Or(errPath, checkFloat())
	}
	return cmp.Or(errPath, checkAll())
}

var (
	checkFloat = sync.OnceValue(func() error { return selfCheck(F32) })
	checkAll   = sync.OnceValue(func() error { return selfCheck(Int8) })
)

// selfCheck tries the row functions, and the products at each precision up to last.
func selfCheck(last Precision) error {
	if active.name == portable.name {
		return nil
	}
	failed := append(wrongRowFunctions(), wrongProducts(last)...)
	if len(failed) == 0 {
		return nil
	}
	return fmt.Errorf("the %s kernels give wrong results on this CPU %v: set %s=%s to do without them", active.name, failed, pathVariable, portable.name)
}

// The sample operands have a whole tile and a part of one, whole vectors and a tail.
const sampleRows, sampleColumns = TileRows + 1, 37

// sample returns whole numbers from -127 to 127, times a unit.
func sample(rows, cols, seed int, unit float32) Matrix {
	m := Matrix{Floats(rows * cols), rows, cols, cols}
	for i := range m.Data {
		m.Data[i] = float32((i*i/7+i*seed)%255-127) * unit
	}
	return m
}

func wrongRowFunctions() (names []string) {
	x, y := sample(2, sampleColumns, 11, 1.0/32), sample(2, sampleColumns, 29, 1.0/128)
	picks := []uint64{0x15_9e37_79b9, 0x0a_7f4a_7c15}
	for _, f := range []struct {
		name string
		run  func(p *path, dst Matrix)
	}{
		{"softmax", func(p *path, dst Matrix) { p.softmax(dst, x, 0.5) }},
		{"softmaxBack", func(p *path, dst Matrix) { p.softmaxBack(dst, y, y, 0.5) }},
		{"layerNorm", func(p *path, dst Matrix) { p.layerNorm(dst, x, y.Row(0), y.Row(1), 1e-6) }},
		{"layerNormBack", func(p *path, dst Matrix) { p.layerNormBack(dst, x, y, y.Row(0), 1e-6) }},
		{"gelu", func(p *path, dst Matrix) { p.gelu(dst, x) }},
		{"geluBack", func(p *path, dst Matrix) { p.geluBack(dst, x, y) }},
		{"relu", func(p *path, dst Matrix) { p.relu(dst, x) }},
		{"reluBack", func(p *path, dst Matrix) { p.reluBack(dst, x, y) }},
		{"swish", func(p *path, dst Matrix) { p.swish(dst, x, 1.6, 0.07) }},
		{"swishBack", func(p *path, dst Matrix) { p.swishBack(dst, x, y, 1.6, 0.07) }},
		{"larger", func(p *path, dst Matrix) { p.larger(dst.Data, x.Data, y.Data) }},
		{"clamp", func(p *path, dst Matrix) { p.clamp(dst.Data, x.Data, -0.1, 0.3) }},
		{"stepBySign", func(p *path, dst Matrix) { p.stepBySign(dst.Data, x.Data, y.Data, 0.1, 0.3) }},
		{"add", func(p *path, dst Matrix) { p.add(dst.Data, x.Data, y.Data) }},
		{"sub", func(p *path, dst Matrix) { p.sub(dst.Data, x.Data, y.Data) }},
		{"mul", func(p *path, dst Matrix) { p.mul(dst.Data, x.Data, y.Data) }},
		{"scale", func(p *path, dst Matrix) { p.scale(dst.Data, x.Data, 0.3) }},
		{"axpy", func(p *path, dst Matrix) { p.axpy(dst.Data, x.Data, 0.3) }},
		{"dot", func(p *path, dst Matrix) { dst.Data[0] = p.dot(x.Data, y.Data) }},
		{"scaleWhere", func(p *path, dst Matrix) { p.scaleWhere(dst, Matrix{}, picks, laneBits[:], 0.3) }},
		{"scaleWhereAdd", func(p *path, dst Matrix) { p.scaleWhereAdd(dst, x, picks, laneBits[:], 0.3) }},
	} {
		got, want := sample(2, sampleColumns, 5, 1.0/128), sample(2, sampleColumns, 5, 1.0/128)
		f.run(active, got)
		f.run(&portable, want)
		if !slices.EqualFunc(got.Data, want.Data, func(a, b float32) bool { return math.Abs(float64(a-b)) <= rowTolerance }) {
			names = append(names, f.name)
		}
	}
	return names
}

// wrongProducts packs, converts and multiplies at each precision and kernel width. No precision rounds these operands, whose rows
// reach the ends of int8's range, and every sum fits in a float32.
func wrongProducts(last Precision) (names []string) {
	const depth = 4*tileSide + 5 // an AMX tile of int8, and a tail
	a, w, bias := sample(sampleRows, depth, 13, 1), sample(Panel, depth, 17, 1), sample(1, Panel, 19, 1).Data
	want, wt := sample(sampleRows, Panel, 0, 0), sample(depth, Panel, 0, 0)
	for i := range a.Rows {
		a.Row(i)[0], a.Row(i)[1] = -127, 128
		for j := range w.Rows {
			w.Row(j)[2] = 127
			want.Row(i)[j] = portable.dot(a.Row(i), w.Row(j)) + bias[j]
		}
	}
	portable.transpose(wt, w)
	var s Scratch
	p := Product{A: new(Left), W: new(Packed), Bias: bias, C: sample(sampleRows, Panel, 0, 0)}
	for prec, name := range [precisions]string{F32: "f32", BF16: "bf16", Int8: "int8", paired: "paired f32"} {
		prec := Precision(prec)
		if !available(prec) || prec != paired && prec > last {
			continue
		}
		p.W.Reset(prec, w.Rows, w.Cols)
		p.W.SetRows(0, w, &s)
		p.A.Reset(p.W, a)
		p.A.Convert(0, a.Rows, &s)
		right := p.gives(want, &s)
		if prec != Int8 {
			clear(p.W.words)
			p.W.SetColumns(0, wt, &s)
			right = right && p.gives(want, &s)
		}
		if !right {
			names = append(names, name)
		}
	}
	return names
}

func (p *Product) gives(want Matrix, s *Scratch) bool {
	for width := tileColumns; width <= want.Cols; width += tileColumns {
		clear(p.C.Data)
		p.Block(0, want.Rows, 0, width, s)
		for i := range want.Rows {
			if !slices.Equal(p.C.Row(i)[:width], want.Row(i)[:width]) {
				return false
			}
		}
	}
	return true
}
