package nn

import (
	"sync"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/internal/par"
)

// A repacking is a matrix of weights in a second form, which is made when it is first needed.
type repacking struct {
	once   sync.Once
	packed kernel.Packed
}

// A sizing readies a matrix of so many outputs and inputs for weights at some precision.
type sizing func(packed *kernel.Packed, n, k int)

// of returns p in the sizing's form.
func (r *repacking) of(p *Param, size sizing) *kernel.Packed {
	r.once.Do(func() {
		size(&r.packed, p.rows(), p.cols())
		p.withValues(func(values kernel.Matrix) {
			eachPanel(p.rows(), func(s *kernel.Scratch, lo, hi int) { r.packed.SetRows(lo, rowsOf(values, lo, hi), s) })
		})
	})
	return &r.packed
}

// transposeOf is of for the backward pass.
func (r *repacking) transposeOf(p *Param, size sizing) *kernel.Packed {
	r.once.Do(func() {
		size(&r.packed, p.cols(), p.rows())
		p.withValues(func(values kernel.Matrix) {
			eachPanel(p.cols(), func(s *kernel.Scratch, lo, hi int) { r.packed.SetColumns(lo, values.Slice(0, p.rows(), lo, hi), s) })
		})
	})
	return &r.packed
}

// withValues lends use the matrix in float32.
func (p *Param) withValues(use func(values kernel.Matrix)) {
	if p.data != nil {
		use(matrixOf(p.data, p.cols()))
		return
	}
	unpacked := unpackedWeights.Get().(*worker)
	defer unpackedWeights.Put(unpacked)
	values := unpacked.matrix(0, p.rows(), p.cols())
	eachPanel(p.rows(), func(s *kernel.Scratch, lo, hi int) { p.packed.Rows(lo, rowsOf(values, lo, hi), s) })
	use(values)
}

// forgetTransposed has the next gradient pack the weights again, after they have changed.
func (p *Param) forgetTransposed() { p.back.once = sync.Once{} }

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
