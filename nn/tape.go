package nn

import (
	"context"
	"maps"
	"slices"

	"github.com/vitshield/vitshield/internal/par"
	"github.com/vitshield/vitshield/pixels"
)

// A Tape owns one computation's memory, randomness and first error. One goroutine drives it, and its ops use every free core.
// Results don't depend on the number of threads. Reuse a tape through Reset: once warm, it allocates nothing.
type Tape struct {
	ctx    context.Context
	err    error
	random randomness
	draft  bool

	arena arena
	shelf shelf
	live  []*buffer

	nodes   []*node
	fresh   []freshGradient
	trained map[*Param]*node

	team     par.Team
	workers  []*worker
	operands operands
	resizer  pixels.Resizer

	sharedRegions int // how many more are shared among threads, however small
}

// NewTape returns a tape whose ops stop working when ctx ends.
func NewTape(ctx context.Context) *Tape {
	t := new(Tape)
	t.Reset(ctx)
	return t
}

// Reset starts a new computation: every tensor of the old one dies, the error is cleared, and the random draws become secret again.
func (t *Tape) Reset(ctx context.Context) {
	t.Rewind(Mark{})
	t.arena.dropIdle()
	t.ctx, t.err, t.random.seeded = ctx, nil, false
	t.sharedRegions, t.draft = 0, false
	t.SetThreads(t.team.Limit)
}

// SetThreads has each op use up to n threads, also after Reset. Zero means GOMAXPROCS, but one for a small model's
// pass on one image, where more threads cost much CPU time and save little.
func (t *Tape) SetThreads(n int) {
	t.team.Limit = n
	t.team.Resize()
	for len(t.workers) < t.team.Size() {
		t.workers = append(t.workers, new(worker))
	}
}

// Context returns the context that was given to NewTape or Reset.
func (t *Tape) Context() context.Context { return t.ctx }

// Fail records err, unless an error came before it. Ops then return at once, with tensors of the right shape and any values.
func (t *Tape) Fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// Err returns the first failure or the context's error. Check it before trusting a tensor.
func (t *Tape) Err() error {
	t.Fail(t.ctx.Err())
	return t.err
}

func (t *Tape) alloc(s shape) Tensor {
	if s.size() <= 0 {
		panic("nn: empty tensor of shape " + s.String())
	}
	b := t.arena.get(s.size())
	t.live = append(t.live, b)
	return Tensor{Data: b.data[:s.size():s.size()], shape: s, buffer: b}
}

// Empty returns a tensor of any values, for the caller to fill.
func (t *Tape) Empty(shape ...int) Tensor { return t.alloc(shapeOf(shape...)) }

// Zeros returns a tensor of zeros.
func (t *Tape) Zeros(shape ...int) Tensor {
	x := t.Empty(shape...)
	clear(x.Data)
	return x
}

// Clone returns an untracked copy, which the caller may write into.
func (t *Tape) Clone(x Tensor) Tensor {
	y := t.alloc(x.shape)
	copy(y.Data, x.Data)
	return y
}

// A Mark is a point in a tape's history, for Release and Rewind.
type Mark struct{ live, lent, nodes int }

// Mark returns the present point.
func (t *Tape) Mark() Mark { return Mark{len(t.live), len(t.shelf.lent), len(t.nodes)} }

// Keep makes x survive Release, and keeps its gradient for Grad. It returns x.
func (t *Tape) Keep(x Tensor) Tensor {
	pin(x)
	if x.node != nil {
		x.node.keepGradient = true
	}
	return x
}

func pin(tensors ...Tensor) {
	for _, x := range tensors {
		if x.buffer != nil {
			x.buffer.pinned = true
		}
	}
}

// Release recycles the tensors made since m, except y, those kept, and those that Backward needs. It returns y.
func (t *Tape) Release(m Mark, y Tensor) Tensor {
	kept := slices.DeleteFunc(t.live[m.live:], func(b *buffer) bool {
		if b.pinned || b == y.buffer {
			return false
		}
		t.arena.put(b)
		return true
	})
	t.live = t.live[:m.live+len(kept)]
	return y
}

// Rewind forgets everything since m: tensors, gradients and traces. A loop calls it after each step.
func (t *Tape) Rewind(m Mark) {
	for _, b := range t.live[m.live:] {
		t.arena.put(b)
	}
	for _, n := range t.nodes[m.nodes:] {
		t.dropGradient(n)
	}
	maps.DeleteFunc(t.trained, func(_ *Param, n *node) bool { return n.index >= m.nodes })
	t.live, t.nodes = slices.Delete(t.live, m.live, len(t.live)), t.nodes[:m.nodes]
	t.shelf.rewind(m.lent)
}
