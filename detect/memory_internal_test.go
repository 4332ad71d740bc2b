package detect

import (
	"testing"

	"github.com/vitshield/vitshield/nn"
)

func TestAMemoryForgetsItsOldest(t *testing.T) {
	nth := func(n int) (s *sketch) {
		s = new(sketch)
		for i := range s {
			s[i] = int16(n >> (i % 16) & 1 * 100)
		}
		return s
	}
	var m memory
	for n := range memorySize + 2 {
		m.add(nth(n), nn.SeedFor(uint64(n), ""))
	}
	m.add(nth(5), nn.Seed{})
	_, knowsOld := m.recall(nth(2))
	_, knowsNew := m.recall(nth(memorySize + 1))
	draws, _ := m.recall(nth(5))
	if len(m.entries) != memorySize || knowsOld || !knowsNew || draws != nn.SeedFor(5, "") {
		t.Errorf("%d entries; knows the oldest: %v; the newest: %v; draws %x", len(m.entries), knowsOld, knowsNew, draws)
	}
}
