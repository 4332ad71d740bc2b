package nn

import (
	secret "crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
)

// A Seed fixes a tape's random draws.
type Seed [32]byte

// SeedFor derives one image's seed from a run's seed and the image's name, so that order and number don't change its draws.
func SeedFor(run uint64, name string) Seed {
	return sha256.Sum256(append(binary.LittleEndian.AppendUint64(nil, run), name...))
}

type randomness struct {
	source rand.ChaCha8
	rand   *rand.Rand
	seed   Seed
	seeded bool
}

// Seed makes the draws repeatable until the next Reset. An attacker who knows a guard's seed defeats it: seed experiments only.
func (t *Tape) Seed(seed Seed) {
	r := &t.random
	r.source.Seed(seed)
	r.seeded = true
	if r.rand == nil {
		r.rand = rand.New(&r.source)
	}
}

// Rand returns the tape's generator, which is keyed from crypto/rand unless Seed was called.
func (t *Tape) Rand() *rand.Rand {
	if r := &t.random; !r.seeded {
		_, _ = secret.Read(r.seed[:]) // never fails
		t.Seed(r.seed)
	}
	return t.random.rand
}
