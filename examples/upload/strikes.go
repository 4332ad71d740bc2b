package main

import (
	"hash/maphash"
	"sync"
	"time"
)

// strikes limits how often a client may be flagged. The guard's memory stops retries of one picture, but not of many.
//
// Clients are hashed into a table of fixed size, with a secret seed. Two may share a cell, and so a limit, but no number of
// clients grows the table or pushes a record out of it.
type strikes struct {
	allowed  int
	cooldown time.Duration // one strike lapses in this time
	seed     maphash.Seed
	start    time.Time

	mu      sync.Mutex
	clearAt [1 << 18]time.Duration // after start, when the cell's last strike lapses
}

func newStrikes(allowed int, cooldown time.Duration) *strikes {
	return &strikes{allowed: allowed, cooldown: cooldown, seed: maphash.MakeSeed(), start: time.Now()}
}

// add gives the client a strike and returns zero, or returns how long it must wait for room for one.
func (s *strikes) add(client string) (wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	cell, now := s.cell(client), time.Since(s.start)
	clearAt := max(*cell, now) + s.cooldown
	if wait = clearAt - now - time.Duration(s.allowed)*s.cooldown; wait > 0 {
		return wait
	}
	*cell = clearAt
	return 0
}

// forgive takes back a strike that add gave.
func (s *strikes) forgive(client string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*s.cell(client) -= s.cooldown
}

func (s *strikes) cell(client string) *time.Duration {
	return &s.clearAt[maphash.String(s.seed, client)%uint64(len(s.clearAt))]
}
