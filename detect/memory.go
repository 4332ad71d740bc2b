package detect

import (
	"crypto/sha256"
	"sync"

	"github.com/vitshield/vitshield/nn"
)

const (
	// memorySize is the number of images that a memory holds.
	memorySize = 4096
	// doubtFactor times the rate of false alarms is the p-value up to which a near copy is doubtful.
	doubtFactor = 10
)

// WithMemory returns the guard with an empty memory of the images that it refuses or doubts, for a public service.
// A near copy of such an image always meets the same draws, so sending it again gains nothing. It is also flagged if it is
// doubtful: among the most suspicious clean images, at ten times the rate of false alarms, and with another recovered label.
// What was sent before makes no other image likelier to be refused.
//
// Don't use it where honest images are near copies of each other, as from a fixed camera: all doubtful ones would be flagged.
// The two guards share their workers and their drift.
func (g *Guard) WithMemory() *Guard {
	remembering := *g
	remembering.memory = new(memory)
	return &remembering
}

// scoreWithMemory returns the detectors' verdict on a frame, as the guard's memory changes it if there is one.
func (c *check) scoreWithMemory(e *Evidence) (Verdict, error) {
	e.Tape.Seed(c.draws)
	if c.memory == nil || e.Tape.Err() != nil {
		return c.score(e)
	}
	c.sketch = sketchOf(e.Input)
	var draws nn.Seed
	draws, c.known = c.memory.recall(&c.sketch)
	if c.known {
		e.Tape.Seed(draws)
	}
	v, err := c.score(e)
	if err != nil {
		return v, err
	}
	c.doubtful, err = c.doubts(e, v)
	if c.doubtful && c.known {
		v.add(ReasonRepeat)
	}
	return v, err
}

// doubts reports whether an image that the detectors let pass is doubtful.
func (c *check) doubts(e *Evidence, v Verdict) (bool, error) {
	if v.Flagged || v.PValue > doubtFactor*c.fpr+roundOff || c.config.Recovery == nil {
		return false, nil
	}
	recovered, err := c.config.Recover(e)
	return recovered.Label != v.Label, err
}

// remember adds the frame that was last scored to any memory, if it is new, and was refused or doubtful. A search along the
// model's boundary may never be refused.
func (c *check) remember(v Verdict) {
	if c.memory != nil && !c.known && (c.doubtful || !v.Passed()) {
		// With the very draws that flagged it, an attacker could try until he had planted unlucky ones for another's image.
		c.memory.add(&c.sketch, sha256.Sum256(c.draws[:]))
	}
}

// A memory holds the sketches of the latest refused or doubtful images, each with the draws for its near copies.
type memory struct {
	mu      sync.RWMutex
	entries []memoryEntry
	oldest  int
}

type memoryEntry struct {
	sketch sketch
	draws  nn.Seed
}

// recall returns the draws of the oldest entry that is near a sketch, so that no later one can take its place. It reads
// every entry, so that its time says nothing of a hit.
func (m *memory) recall(s *sketch) (draws nn.Seed, known bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for age := range m.entries {
		entry := &m.entries[(m.oldest+age)%len(m.entries)]
		if entry.sketch.near(s) && !known {
			draws, known = entry.draws, true
		}
	}
	return draws, known
}

func (m *memory) add(s *sketch, draws nn.Seed) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.entries) < memorySize {
		m.entries = append(m.entries, memoryEntry{*s, draws})
		return
	}
	m.entries[m.oldest] = memoryEntry{*s, draws}
	m.oldest = (m.oldest + 1) % memorySize
}
