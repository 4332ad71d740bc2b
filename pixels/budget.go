package pixels

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"sync"

	"github.com/vitshield/vitshield/internal/par"
)

// DefaultBudget is the size in bytes of the budget that a [Decoder] has unless it is given one. It holds a JPEG of
// 200 megapixels.
const DefaultBudget = 800 << 20

var sharedBudget = NewBudget(DefaultBudget)

// A Budget is memory that decodes share: their files, their working memory and their pixels. An image that needs more
// than all of it is refused. Another waits until it fits, and smaller ones may pass it meanwhile.
//
// Two things can exceed it, so that no two decodes wait for each other: the files of those that wait, which come to a
// quarter of it and one file more, and one image that a caller reads with Decode while others Hold theirs.
//
// Go frees memory only when it collects garbage. So before a large decode, the budget has it collect if the large images
// that were given up since its last collection would not fit as well. That bounds resident memory. Address space,
// which ulimit counts, fragments, and can come to more than twice the budget.
type Budget struct {
	size int64

	mu               sync.Mutex
	used, files      int64
	running, holding int           // claims that are decoding, and that keep an image
	changed          chan struct{} // closed when a claim that waits should look again
	garbage, cleared int64         // all that large claims have ever given up, and how much of it is known to be collected
	collections      uint64        // the runtime's count when garbage last grew
}

// NewBudget returns a budget of so many bytes.
func NewBudget(bytes int64) *Budget { return &Budget{size: bytes} }

// A claim is one decode's part of a budget, whose mutex guards it.
type claim struct {
	budget           *Budget
	bytes, files     int64
	holds            bool // it will keep its image
	running, holding int  // 0 or 1: its part in the budget's counts
	users            int
}

type purpose bool

const forFile, forPixels purpose = true, false

// largeClaim is the size from which garbage is worth a collection.
const largeClaim = 16 << 20

func (b *Budget) newClaim(holds bool) *claim { return &claim{budget: b, holds: holds} }

// share returns a function that gives up one use of the claim. The last use to end frees it.
func (c *claim) share() (release func()) {
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	c.users++
	return sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		c.users--
		if c.users == 0 {
			c.shrink(c.bytes)
			c.setState(0, 0)
		}
	})
}

// grow waits for room for n more bytes.
func (c *claim) grow(ctx context.Context, n int64, p purpose) error {
	b := c.budget
	b.mu.Lock()
	if need := c.bytes + n; need > b.size {
		b.mu.Unlock()
		return tooLarge("the image needs %s of memory, which is over the limit of %s", amount(need), amount(b.size))
	}
	for !c.mayGrow(n, p) {
		c.setState(0, 0)
		if b.changed == nil {
			b.changed = make(chan struct{})
		}
		changed := b.changed
		b.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
		b.mu.Lock()
	}
	c.setState(1, 0)
	c.bytes += n
	b.used += n
	if p == forFile {
		c.files += n
		b.files += n
	}
	crowded := n >= largeClaim && b.uncollected() > max(0, b.size-b.used)
	b.mu.Unlock()
	if !crowded {
		return nil
	}
	_, err := par.Detach(ctx, func() (none struct{}, _ error) {
		b.collect()
		return none, nil
	})
	return err
}

func (b *Budget) collect() {
	b.mu.Lock()
	garbage := b.garbage
	b.mu.Unlock()
	debug.FreeOSMemory()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cleared = max(b.cleared, garbage)
}

func (c *claim) mayGrow(n int64, p purpose) bool {
	b := c.budget
	fits := b.used+n <= b.size && (p == forPixels || b.files-c.files <= b.size/4)
	nothingToWaitFor := b.running == c.running && (!c.holds || b.holding == 0)
	return fits || nothingToWaitFor
}

// settle ends the decode, which leaves some bytes unneeded.
func (c *claim) settle(unneeded int64) {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	c.shrink(unneeded)
	c.setState(0, 1)
}

func (c *claim) shrink(n int64) {
	b := c.budget
	c.bytes -= n
	b.used -= n
	b.files -= c.files
	c.files = 0
	if n >= largeClaim {
		pending := b.uncollected()
		b.garbage = b.cleared + pending + n
		b.collections = collections()
	}
	b.wake()
}

func (c *claim) setState(running, holding int) {
	b := c.budget
	if running < c.running || holding < c.holding {
		b.wake()
	}
	b.running += running - c.running
	b.holding += holding - c.holding
	c.running, c.holding = running, holding
}

func (b *Budget) wake() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// uncollected returns the garbage of large claims that may still be in memory. One collection of the runtime's own
// proves nothing, since it may have begun while an image was in use.
func (b *Budget) uncollected() int64 {
	if collections() >= b.collections+2 {
		b.cleared = b.garbage
	}
	return b.garbage - b.cleared
}

func collections() uint64 {
	sample := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
