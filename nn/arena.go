package nn

import (
	"math"
	"math/bits"
	"slices"

	"github.com/vitshield/vitshield/internal/kernel"
)

// A buffer is a tensor's memory.
type buffer struct {
	data     []float32 // a whole size class
	pinned   bool      // survives Release
	lastUsed int       // the arena's age
}

// An arena recycles buffers, most recently used first, since those are still in the cache.
type arena struct {
	free map[int][]*buffer
	age  int
}

// idleResets is how long a buffer may lie unused, so that one huge image doesn't hold memory for ever.
const idleResets = 8

// sizeClass rounds up by at most an eighth.
func sizeClass(n int) int {
	step := max(16, 1<<bits.Len(uint(n))>>4)
	return (n + step - 1) / step * step
}

func (a *arena) get(n int) *buffer {
	class := sizeClass(n)
	var b *buffer
	if list := a.free[class]; len(list) > 0 {
		b = list[len(list)-1]
		a.free[class] = slices.Delete(list, len(list)-1, len(list))
	} else {
		b = &buffer{data: kernel.Floats(class)}
	}
	b.pinned = false
	return b
}

func (a *arena) put(b *buffer) {
	if a.free == nil {
		a.free = map[int][]*buffer{}
	}
	if poisonRecycled {
		b.data[0] = float32(math.NaN())
		for n := 1; n < len(b.data); n *= 2 {
			copy(b.data[n:], b.data[:n])
		}
	}
	b.lastUsed = a.age
	a.free[len(b.data)] = append(a.free[len(b.data)], b)
}

func (a *arena) dropIdle() {
	a.age++
	for class, list := range a.free {
		a.free[class] = slices.DeleteFunc(list, func(b *buffer) bool { return a.age-b.lastUsed > idleResets })
		if len(a.free[class]) == 0 {
			delete(a.free, class)
		}
	}
}

// A shelf recycles the small records of a computation (ops, nodes, hook chains) by type, so that a warm tape allocates nothing.
type shelf struct {
	free map[any]*[]any
	lent []loan
}

type loan struct {
	value any
	home  *[]any
}

// borrow returns a record that lives until the tape is rewound. It holds whatever its last user left, such as a slice's capacity.
func borrow[T any](t *Tape) *T {
	s := &t.shelf
	home := s.free[(*T)(nil)]
	if home == nil {
		if s.free == nil {
			s.free = map[any]*[]any{}
		}
		home = new([]any)
		s.free[(*T)(nil)] = home
	}
	var record *T
	if n := len(*home); n > 0 {
		record, *home = (*home)[n-1].(*T), (*home)[:n-1]
	} else {
		record = new(T)
	}
	s.lent = append(s.lent, loan{record, home})
	return record
}

// hold copies a value into a borrowed record.
func hold[T any](t *Tape, value T) *T {
	record := borrow[T](t)
	*record = value
	return record
}

func (s *shelf) rewind(n int) {
	for _, l := range slices.Backward(s.lent[n:]) {
		*l.home = append(*l.home, l.value)
	}
	s.lent = s.lent[:n]
}

// Ints returns n integers, of any value, that live until the tape is rewound.
func (t *Tape) Ints(n int) []int {
	record := borrow[[]int](t)
	*record = slices.Grow((*record)[:0], n)[:n]
	return *record
}

func (t *Tape) copyInts(values []int) []int { return append(t.Ints(len(values))[:0], values...) }
