package nn

import "github.com/vitshield/vitshield/internal/kernel"

// Winograd's F(2×2, 3×3) (Lavin and Gray, 2016) gives each 2×2 outputs of a 3×3 convolution with 16 products in place of
// 36. It transforms the 4×4 inputs around them, multiplies each of the 16 results by a matrix of its own, and transforms
// the products back.
const (
	tileSide   = 4
	tileValues = tileSide * tileSide
)

// suitsWinograd leaves out rounded weights, whose errors the transforms would magnify, and the layers where the
// transforms or the larger weights cost more than the products save.
func (t *Tape) suitsWinograd(w windows, l Linear) bool {
	fixed := l.Weight.data == nil && t.forwardWeights(l.Weight).Precision() == kernel.F32 && l.Mask == nil
	return fixed && w.size == 3 && w.stride == 1 && w.channels >= 128 && min(w.height, w.width) >= 12
}

type winogradOp struct {
	windows                     // of stride 2: one for each tile
	x, y, residual, bias, zeros []float32
	inputs, products            Tensor // [16, tiles, channels]
	weights                     *[tileValues]kernel.Packed
	activation                  *rowFunction
}

// winograd is ConvAdd without a gradient.
func (t *Tape) winograd(x Tensor, l Linear, residual Tensor) Tensor {
	w, outputs := windowsOf(x, 3, 2), l.Weight.rows()
	y, tiles := t.Empty(x.Dim(0), w.height, w.width, outputs), x.Dim(0)*w.down*w.across
	mustFit(residual.Data == nil || residual.shape == y.shape, "ConvAdd", y.shape, residual.shape)
	mark := t.Mark()
	o := hold(t, winogradOp{
		windows: w, x: x.Data, y: y.Data, residual: residual.Data, bias: t.param(l.Bias).Data, zeros: t.Zeros(w.channels).Data,
		inputs: t.Empty(tileValues, tiles, w.channels), products: t.Empty(tileValues, tiles, outputs),
		weights: l.Weight.forTiles(), activation: activations[l.Activation].rows,
	})
	split(t, tiles, w.across, o, (*winogradOp).transformInputs)
	split(t, tileValues, 1, o, (*winogradOp).multiply)
	split(t, tiles, w.across, o, (*winogradOp).transformProducts)
	return t.Release(mark, y)
}

// pixel returns the channels at an offset from a tile's first output, or nil outside the image.
func (o *winogradOp) pixel(data []float32, channels, tile, down, across int) []float32 {
	image, row, col := tile/(o.down*o.across), tile/o.across%o.down*2+down, tile%o.across*2+across
	if data == nil || row < 0 || row >= o.height || col < 0 || col >= o.width {
		return nil
	}
	return data[((image*o.height+row)*o.width+col)*channels:][:channels]
}

// vectorOf returns one of a tile's 16 vectors.
func vectorOf(x Tensor, i, tile int) []float32 {
	width := x.shape.dims[2]
	return x.Data[(i*x.shape.dims[1]+tile)*width:][:width]
}

// A line is the vectors along one side of a tile.
type line [tileSide][]float32

// spread is the transform of the inputs along one side.
func spread(dst, src *line) {
	kernel.Sub(dst[0], src[0], src[2])
	kernel.Add(dst[1], src[1], src[2])
	kernel.Sub(dst[2], src[2], src[1])
	kernel.Sub(dst[3], src[1], src[3])
}

// fold is the transform of the products along one side. It leaves the two results in the first and the second vector.
func (v *line) fold() {
	kernel.Add(v[0], v[0], v[1])
	kernel.Add(v[0], v[0], v[2])
	kernel.Sub(v[1], v[1], v[2])
	kernel.Sub(v[1], v[1], v[3])
}

func (o *winogradOp) transformInputs(w *worker, lo, hi int) {
	half := w.matrix(0, tileValues, o.channels)
	var dst, src line
	for tile := lo; tile < hi; tile++ {
		for row := range tileSide {
			for col := range tileSide {
				dst[col] = half.Row(row*tileSide + col)
				src[col] = o.pixel(o.x, o.channels, tile, row-1, col-1)
				if src[col] == nil {
					src[col] = o.zeros
				}
			}
			spread(&dst, &src)
		}
		for col := range tileSide {
			for row := range tileSide {
				dst[row], src[row] = vectorOf(o.inputs, row*tileSide+col, tile), half.Row(row*tileSide+col)
			}
			spread(&dst, &src)
		}
	}
}

func (o *winogradOp) multiply(w *worker, i, _ int) {
	p := kernel.Product{A: &w.left, W: &o.weights[i], C: matrixOf(o.products.Item(i), o.products.Dim(2))}
	if i == tileSide+1 { // each of the four outputs adds this product once
		p.Bias = o.bias
	}
	p.A.Reset(p.W, matrixOf(o.inputs.Item(i), o.channels))
	p.Block(0, p.C.Rows, 0, p.C.Cols, &w.scratch)
}

func (o *winogradOp) transformProducts(_ *worker, lo, hi int) {
	var rows [tileSide]line
	for tile := lo; tile < hi; tile++ {
		for row := range rows {
			for col := range tileSide {
				rows[row][col] = vectorOf(o.products, row*tileSide+col, tile)
			}
			rows[row].fold()
		}
		for col := range 2 {
			column := line{rows[0][col], rows[1][col], rows[2][col], rows[3][col]}
			column.fold()
			o.store(column[0], tile, 0, col)
			o.store(column[1], tile, 1, col)
		}
	}
}

func (o *winogradOp) store(sum []float32, tile, down, across int) {
	y := o.pixel(o.y, len(sum), tile, down, across)
	if y == nil {
		return
	}
	if residual := o.pixel(o.residual, len(sum), tile, down, across); residual != nil {
		kernel.Add(sum, sum, residual)
	}
	if o.activation == nil {
		copy(y, sum)
		return
	}
	o.activation.forward(matrixOf(y, len(y)), matrixOf(sum, len(sum)))
}

// filterTransform takes a filter's three taps along one side to four.
var filterTransform = [tileSide][3]float32{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}

// forTiles returns the 16 matrices of a 3×3 convolution's weight.
func (p *Param) forTiles() *[tileValues]kernel.Packed {
	p.tiledOnce.Do(func() {
		p.tiled = new([tileValues]kernel.Packed)
		for i := range p.tiled {
			p.tiled[i].Reset(kernel.F32, p.rows(), p.cols()/9)
		}
		eachPanel(p.rows(), func(s *kernel.Scratch, lo, _ int) { p.packTiled(s, lo) })
	})
	return p.tiled
}

func (p *Param) packTiled(s *kernel.Scratch, first int) {
	var w worker
	filters, in := p.unpack(&w, first), p.cols()/9
	sums := w.matrix(1, filters.Rows, in)
	for i := range p.tiled {
		clear(flat(sums))
		for tap := range 9 {
			factor := filterTransform[i/tileSide][tap/3] * filterTransform[i%tileSide][tap%3]
			for row := 0; row < filters.Rows && factor != 0; row++ {
				kernel.Axpy(sums.Row(row), filters.Row(row)[tap*in:][:in], factor)
			}
		}
		p.tiled[i].SetRows(first, sums, s)
	}
}
