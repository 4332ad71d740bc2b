package nn

import (
	"sync"

	"github.com/vitshield/vitshield/internal/kernel"
)

// A Param is one named tensor of weights, declared in and loaded by a Params.
type Param struct {
	name  string
	shape shape
	role  role

	data   []float32     // nil for a matrix that is not trainable
	packed kernel.Packed // matrices only

	back             repacking // the transpose, for gradients
	draft, draftBack repacking // see Tape.SetDraft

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
