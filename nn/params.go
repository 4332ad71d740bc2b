package nn

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"unsafe"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/internal/par"
)

// A Source supplies weights by name: a checkpoint, an initialiser, or another model's Params. It must be safe for concurrent use.
type Source interface {
	// Check reports why the source can't supply a tensor of this name and shape. It is called before anything is allocated.
	Check(name string, shape []int) error
	// Read fills dst with the tensor's values from an offset on.
	Read(name string, offset int, dst []float32) error
}

// Params lists a model's parameters. A constructor declares each once; that list then serves loading, saving and training.
// The zero value is ready. After Load it is read-only, unless it is trained.
type Params struct {
	list      []*Param
	byName    map[string]*Param
	precision Precision
	id        string
}

func (ps *Params) declare(name string, r role, shape ...int) *Param {
	if ps.byName[name] != nil {
		panic("nn: parameter " + name + " is declared twice")
	}
	if ps.byName == nil {
		ps.byName = map[string]*Param{}
	}
	p := &Param{name: name, shape: shapeOf(shape...), role: r}
	ps.list, ps.byName[name] = append(ps.list, p), p
	return p
}

// Values declares a float32 tensor, such as a bias or position embeddings.
func (ps *Params) Values(name string, shape ...int) *Param {
	return ps.declare(name, plainValues, shape...)
}

// Matrix declares a Linear's weight, [out, ...], stored at the precision that Load is given.
func (ps *Params) Matrix(name string, shape ...int) *Param {
	return ps.declare(name, reducibleMatrix, shape...)
}

// Linear declares name.weight, [out, in...], and name.bias.
func (ps *Params) Linear(name string, shape ...int) Linear {
	return Linear{Weight: ps.Matrix(name+".weight", shape...), Bias: ps.Values(name+".bias", shape[0])}
}

// ExactLinear is Linear for a layer that stays float32 at every precision, because it is cheap and meets pixels or gives logits.
func (ps *Params) ExactLinear(name string, shape ...int) Linear {
	l := ps.Linear(name, shape...)
	l.Weight.role = exactMatrix
	return l
}

// Norm declares name.weight and name.bias of a LayerNorm.
func (ps *Params) Norm(name string, width int, epsilon float32) Norm {
	return Norm{ps.Values(name+".weight", width), ps.Values(name+".bias", width), epsilon}
}

// All returns the parameters in the order of their declaration.
func (ps *Params) All() []*Param { return slices.Clone(ps.list) }

// Precision returns the precision of the matrices, never Auto.
func (ps *Params) Precision() Precision { return ps.precision }

// ID names the values that Load read or Fit left, whatever their file, layout or precision in memory. It guards against mix-ups, not forgery:
// a checksum costs a small part of loading, where a cryptographic hash would cost more than the first verdict.
func (ps *Params) ID() string { return ps.id }

// Check implements Source.
func (ps *Params) Check(name string, shape []int) error {
	if p := ps.byName[name]; p == nil || !slices.Equal(p.Shape(), shape) {
		return fmt.Errorf("no parameter %s of shape %v", name, shape)
	}
	return nil
}

// Read implements Source.
func (ps *Params) Read(name string, offset int, dst []float32) error {
	ps.byName[name].Read(offset, dst)
	return nil
}

// LoadOptions says how weights are held.
type LoadOptions struct {
	Precision Precision
	// Trainable keeps float32 values beside the packed matrices, for an optimiser to change.
	Trainable bool
}

// A piece is the unit of loading: a panel of a matrix, or the whole of another tensor.
type piece struct {
	param    *Param
	lo, hi   int // rows
	checksum uint32
	err      error
}

// Load fills every declared parameter, in parallel and a panel at a time, so that the source is never held whole.
func (ps *Params) Load(ctx context.Context, src Source, o LoadOptions) error {
	if err := kernel.Check(); err != nil {
		return err
	}
	if o.Precision > Int8 {
		return fmt.Errorf("unknown precision %v", o.Precision)
	}
	for _, p := range ps.list {
		if err := src.Check(p.name, p.Shape()); err != nil {
			return err
		}
	}
	ps.precision = o.Precision.Resolve()
	ps.allocate(o.Trainable)
	return ps.fill(ctx, src)
}

// fill reads every value, packs the matrices and sets the ID.
func (ps *Params) fill(ctx context.Context, src Source) error {
	pieces := piecesOf(ps.list)
	var team par.Team
	workers := make([]worker, team.Size())
	team.Do(len(pieces), par.Func(func(seat, i int) {
		if pieces[i].err = ctx.Err(); pieces[i].err == nil {
			pieces[i].err = pieces[i].load(src, &workers[seat])
		}
	}))
	slices.SortStableFunc(pieces, func(a, b piece) int { return cmp.Compare(a.param.name, b.param.name) })
	var summary []byte
	for _, p := range pieces {
		if p.err != nil {
			return p.err
		}
		summary = binary.LittleEndian.AppendUint32(append(summary, p.param.name...), p.checksum)
	}
	ps.id = fmt.Sprintf("%.12x", sha256.Sum256(summary))
	return nil
}

func (ps *Params) allocate(trainable bool) {
	for _, p := range ps.list {
		if p.role == plainValues || trainable {
			p.data = kernel.Floats(p.shape.size())
		}
		switch p.role {
		case reducibleMatrix:
			p.packed.Reset(ps.precision.storage(), p.rows(), p.cols())
		case exactMatrix:
			p.packed.Reset(kernel.F32, p.rows(), p.cols())
		}
	}
}

func piecesOf(params []*Param) []piece {
	var pieces []piece
	for _, p := range params {
		step := kernel.Panel
		if p.role == plainValues {
			step = p.rows()
		}
		for lo := 0; lo < p.rows(); lo += step {
			pieces = append(pieces, piece{param: p, lo: lo, hi: min(p.rows(), lo+step)})
		}
	}
	return pieces
}

// of returns the piece's part of values that are shaped like its parameter.
func (pc *piece) of(values []float32) []float32 {
	return values[pc.lo*pc.param.cols() : pc.hi*pc.param.cols()]
}

// pack stores a matrix's rows in the form that products read.
func (pc *piece) pack(values []float32, w *worker) {
	if p := pc.param; p.role != plainValues {
		p.packed.SetRows(pc.lo, matrixOf(values, p.cols()), &w.scratch)
	}
}

func (pc *piece) load(src Source, w *worker) error {
	p, cols := pc.param, pc.param.cols()
	var values []float32
	if p.data != nil {
		values = pc.of(p.data)
	} else {
		values = flat(w.matrix(0, pc.hi-pc.lo, cols))
	}
	if err := src.Read(p.name, pc.lo*cols, values); err != nil {
		return err
	}
	if squares := float64(kernel.Dot(values, values)); math.IsNaN(squares) || math.IsInf(squares, 0) {
		return fmt.Errorf("tensor %s holds NaN or infinite values", p.name)
	}
	pc.checksum = crc32.ChecksumIEEE(unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), 4*len(values)))
	pc.pack(values, w)
	return nil
}
