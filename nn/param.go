package nn

import (
	"sync"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/internal/par"
)

// A Param is one named tensor of weights, declared in and loaded by a Params.
type Param struct {
	name  string
	shape shape
	role  role

	data   []float32     // nil for a matrix that is not trainable
	packed kernel.Packed // matrices only

	back     kernel.Packed // the transpose, packed on the first gradient
	backOnce sync.Once

	tiled     *[tileValues]kernel.Packed // for Winograd's convolution, packed on its first use
	tiledOnce sync.Once
}

type role uint8

const (
	plainValues role = iota
	reducibleMatrix
	exactMatrix
)

// Name returns the name that the parameter was declared with.
func (p *Param) Name() string { return p.name }

// Shape returns a copy of the dimensions.
func (p *Param) Shape() []int { return Tensor{shape: p.shape}.Shape() }

// Precision returns how the parameter is stored.
func (p *Param) Precision() Precision {
	if p.data != nil {
		return F32
	}
	return [...]Precision{kernel.F32: F32, kernel.BF16: BF16, kernel.Int8: Int8}[p.packed.Precision()]
}

func (p *Param) rows() int { return p.shape.dims[0] }
func (p *Param) cols() int { return p.shape.size() / p.rows() }

// Read copies values, from an offset on, into dst. A packed matrix gives its rounded values.
func (p *Param) Read(offset int, dst []float32) {
	if p.data != nil {
		copy(dst, p.data[offset:offset+len(dst)])
		return
	}
	var w worker
	for size := kernel.Panel * p.cols(); len(dst) > 0; {
		n := copy(dst, flat(p.unpack(&w, offset/size*kernel.Panel))[offset%size:])
		offset, dst = offset+n, dst[n:]
	}
}

// unpack returns the panel that starts at a row, in the worker's memory.
func (p *Param) unpack(w *worker, row int) kernel.Matrix {
	panel := w.matrix(0, min(kernel.Panel, p.rows()-row), p.cols())
	p.packed.Rows(row, panel, &w.scratch)
	return panel
}

// transposed returns the weights packed for the backward pass.
func (p *Param) transposed() *kernel.Packed {
	p.backOnce.Do(func() {
		values := matrixOf(p.data, p.cols())
		if p.data == nil {
			unpacked := unpackedWeights.Get().(*worker)
			defer unpackedWeights.Put(unpacked)
			values = unpacked.matrix(0, p.rows(), p.cols())
			eachPanel(p.rows(), func(s *kernel.Scratch, lo, hi int) { p.packed.Rows(lo, rowsOf(values, lo, hi), s) })
		}
		p.back.ResetWeights(floatPrecision(p.packed.Precision()), p.cols(), p.rows())
		eachPanel(p.cols(), func(s *kernel.Scratch, lo, hi int) {
			p.back.SetColumns(lo, values.Slice(0, p.rows(), lo, hi), s)
		})
	})
	return &p.back
}

// forgetTransposed has the next gradient pack the weights again, after they have changed.
func (p *Param) forgetTransposed() { p.backOnce = sync.Once{} }

// Packing is rare, so its working memory may go at the next collection.
var (
	unpackedWeights = sync.Pool{New: func() any { return new(worker) }}
	packingScratch  = sync.Pool{New: func() any { return new(kernel.Scratch) }}
)

// eachPanel packs or unpacks in parallel. It belongs to no tape, so that one caller's cancellation can't leave shared weights half done.
func eachPanel(n int, body func(s *kernel.Scratch, lo, hi int)) {
	par.For(ceilDiv(n, kernel.Panel), func(i int) {
		s := packingScratch.Get().(*kernel.Scratch)
		defer packingScratch.Put(s)
		body(s, i*kernel.Panel, min(n, (i+1)*kernel.Panel))
	})
}

// Param returns a parameter that is not a Linear's weight as a tensor, tracked if it is being trained. Don't write into it.
func (t *Tape) Param(p *Param) Tensor {
	if p.data == nil {
		panic("nn: " + p.name + " is packed or not loaded")
	}
	return t.param(p)
}

func (t *Tape) param(p *Param) Tensor {
	if p == nil {
		return Tensor{}
	}
	return Tensor{Data: p.data, shape: p.shape, node: t.trained[p]}
}

// Train tracks parameters, which must have been loaded as trainable, until the tape is rewound. Grad(Param(p)) is then p's gradient.
func (t *Tape) Train(params []*Param) {
	if t.trained == nil {
		t.trained = map[*Param]*node{}
	}
	for _, p := range params {
		t.trained[p] = t.Watch(t.Param(p)).node
	}
}
