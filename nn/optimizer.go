package nn

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/internal/par"
)

// An optimizer applies AdamW to parameters in parallel. It uses no tape's team, so that cancellation can't leave a step half done.
type optimizer struct {
	params  []*Param
	states  map[*Param]*paramState
	pieces  []piece
	squares []float32 // of each piece's gradient

	team    par.Team
	workers []worker
}

type paramState struct {
	mean, square []float32 // Adam's moments
	sum          []float32 // of the chunks' gradients; nil while every batch is one chunk
	latest, grad []float32 // the last chunk's gradient, which the tape owns, and the batch's
}

func newOptimizer(ps *Params, frozen func(*Param) bool) (*optimizer, error) {
	if ps.precision == Int8 {
		return nil, errors.New("int8 weights can't be trained: use f32 or bf16")
	}
	o := &optimizer{params: ps.All(), states: map[*Param]*paramState{}}
	if i := slices.IndexFunc(o.params, func(p *Param) bool { return p.data == nil }); i >= 0 {
		return nil, fmt.Errorf("%s was not loaded as trainable", o.params[i].name)
	}
	if frozen != nil {
		o.params = slices.DeleteFunc(o.params, frozen)
	}
	for _, p := range o.params {
		o.states[p] = &paramState{mean: kernel.Floats(len(p.data)), square: kernel.Floats(len(p.data))}
	}
	o.pieces, o.workers = piecesOf(o.params), make([]worker, o.team.Size())
	o.squares = make([]float32, len(o.pieces))
	return o, nil
}

func (o *optimizer) eachPiece(body func(w *worker, i int, pc *piece, s *paramState)) {
	o.team.Do(len(o.pieces), par.Func(func(seat, i int) {
		body(&o.workers[seat], i, &o.pieces[i], o.states[o.pieces[i].param])
	}))
}

// collect adds one chunk's gradients to the batch's. The last chunk's tape must not be reset before update.
func (o *optimizer) collect(t *Tape, first, last bool) {
	for p, s := range o.states {
		s.latest = t.Grad(t.Param(p)).Data
		if first && last {
			s.grad = s.latest
			continue
		}
		if s.sum == nil {
			s.sum = kernel.Floats(len(p.data))
		}
		s.grad = s.sum
	}
	o.eachPiece(func(_ *worker, i int, pc *piece, s *paramState) {
		grad := pc.of(s.grad)
		if !first {
			kernel.Add(grad, grad, pc.of(s.latest))
		} else if !last {
			copy(grad, pc.of(s.latest))
		}
		if last {
			o.squares[i] = kernel.Dot(grad, grad)
		}
	})
}

func (o *optimizer) gradientNorm() float64 { return math.Sqrt(float64(total(o.squares))) }

// update steps along the batch's gradient times scale, and packs each panel again while it is in the cache.
func (o *optimizer) update(adam Adam, scale float32, step int) {
	o.eachPiece(func(w *worker, _ int, pc *piece, s *paramState) {
		adam, values, grad := adam, pc.of(pc.param.data), pc.of(s.grad)
		if pc.param.role == plainValues {
			adam.Decay = 0
		}
		if scale != 1 {
			kernel.Scale(grad, grad, scale)
		}
		adam.Step(values, grad, pc.of(s.mean), pc.of(s.square), step)
		pc.pack(values, w)
	})
	for _, p := range o.params {
		p.forgetTransposed()
	}
}
