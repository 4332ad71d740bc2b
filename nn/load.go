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
	if err := precisionNames.Check(o.Precision); err != nil {
		return err
	}
	if err := kernel.Check(o.Precision.storage()); err != nil {
		return err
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

// Skim is Load for a list that only passes a checkpoint on, in another form. It checks every tensor and sets the ID, but of
// its Values keeps only the vectors. The list's Read then fetches from src.
func (ps *Params) Skim(ctx context.Context, src Source) error {
	ps.skimmed = src
	return ps.Load(ctx, src, LoadOptions{Precision: F32})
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
		kept := ps.skimmed == nil || p.shape.rank == 1
		if p.role == plainValues && kept || trainable {
			p.data = kernel.Floats(p.shape.size())
		}
		switch p.role {
		case reducibleMatrix:
			p.packed.ResetWeights(ps.precision.storage(), p.rows(), p.cols())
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
