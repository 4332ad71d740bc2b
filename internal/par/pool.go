package par

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Waking a parked goroutine costs about 100 µs, and a pass has some 150 regions, so threads spin through the gaps between
// them. A request's last gap is all waste, so a helper parks soon unless it has earned more time by working. That keeps it
// awake through a large model's pass and into the next, for a few percent of the CPU time.
const (
	helperPatience = 200 * time.Microsecond
	workPerCredit  = 32
	mostCredit     = time.Millisecond
	callerPatience = time.Millisecond
)

// helperPool matches free helpers with teams that have seats to fill.
type helperPool struct {
	procs   atomic.Int32 // GOMAXPROCS, as last seen
	busy    atomic.Int32 // callers inside a region
	awake   atomic.Int32 // helpers that work or spin
	waiting atomic.Int32 // len(open), for spinning on without the lock

	lock   spinLock
	open   []*Team
	parked int
	wake   chan struct{}
}

var pool = helperPool{wake: make(chan struct{}, 1<<16)}

// spinLock guards sections of a few instructions, where parking on a contended mutex would cost more than a whole region.
type spinLock struct{ mu sync.Mutex }

func (l *spinLock) acquire() {
	s := spinner{patience: helperPatience}
	for !l.mu.TryLock() {
		if !s.spin() {
			runtime.Gosched() // the holder may be waiting for this very processor
		}
	}
}

func (l *spinLock) release() { l.mu.Unlock() }

// spare is the number of processors that neither a caller nor a helper occupies.
func (p *helperPool) spare() int32 { return p.procs.Load() - p.busy.Load() - p.awake.Load() }

func (p *helperPool) offer(t *Team) {
	p.lock.acquire()
	defer p.lock.release()
	t.seated = 1
	p.open = append(p.open, t)
	p.waiting.Add(1)
	for p.spare() > 0 && int(p.awake.Load()) < (len(t.shares)-1)*int(p.busy.Load()) {
		p.awake.Add(1)
		if p.parked == 0 {
			go p.help()
			continue
		}
		p.parked--
		p.wake <- struct{}{}
	}
}

func (p *helperPool) withdraw(t *Team) {
	p.lock.acquire()
	defer p.lock.release()
	p.close(t)
}

func (p *helperPool) close(t *Team) {
	if i := slices.Index(p.open, t); i >= 0 {
		p.open = slices.Delete(p.open, i, i+1)
		p.waiting.Add(-1)
	}
}

// join takes a seat in the open team that has the fewest helpers.
func (p *helperPool) join() (*Team, int) {
	p.lock.acquire()
	defer p.lock.release()
	if len(p.open) == 0 {
		return nil, 0
	}
	t := slices.MinFunc(p.open, func(a, b *Team) int { return a.seated - b.seated })
	t.helping.Add(1)
	t.seated++
	if t.seated == len(t.shares) {
		p.close(t)
	}
	return t, t.seated - 1
}

// help is a helper's whole life. It stands down as soon as callers alone fill the processors.
func (p *helperPool) help() {
	for {
		p.serve()
		p.lock.acquire()
		p.parked++
		p.awake.Add(-1)
		p.lock.release()
		<-p.wake
	}
}

// serve helps teams until it is time to park.
func (p *helperPool) serve() {
	var credit time.Duration
	for {
		idle := spinner{patience: helperPatience + credit}
		if !p.awaitOffer(&idle) {
			return
		}
		credit -= min(credit, max(0, idle.waited-helperPatience))
		t, seat := p.join()
		if t == nil {
			continue
		}
		start := time.Now()
		t.work(seat)
		p.withdraw(t) // no task is left for a latecomer
		t.leave()
		credit = min(credit+time.Since(start)/workPerCredit, mostCredit)
	}
}

// awaitOffer spins until a team is open, and reports false when it is time to park.
func (p *helperPool) awaitOffer(s *spinner) bool {
	for p.spare() >= 0 {
		if p.waiting.Load() > 0 {
			return true
		}
		if !s.spin() {
			return false
		}
	}
	return false
}
