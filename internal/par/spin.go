package par

import "time"

const (
	// A spinner that has waited this long lets the operating system run another thread. Where both threads of a team
	// share a CPU, that is the thread which it waits for.
	yieldAfter = 20 * time.Microsecond

	spinsPerLook = 1 << 10 // at the clock
)

// A spinner paces a loop that waits without sleeping.
type spinner struct {
	patience time.Duration
	spins    int
	since    time.Time
	waited   time.Duration
}

// spin is called in each turn of the loop, and reports false when it is time to sleep.
func (s *spinner) spin() bool {
	s.spins++
	if s.spins%spinsPerLook != 0 {
		return true
	}
	if s.since.IsZero() {
		s.since = time.Now()
	}
	s.waited = time.Since(s.since)
	if s.waited > yieldAfter {
		yieldCPU()
	}
	return s.waited < s.patience
}
