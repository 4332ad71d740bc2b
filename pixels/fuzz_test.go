package pixels

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/internal/scanline"
)

// outcome returns the digests of a file's frames, up to the first error.
func outcome(t *testing.T, data []byte) (sums []string) {
	d := Decoder{MaxPixels: 1 << 18, Budget: NewBudget(DefaultBudget)}
	defer wantIdle(t, d.Budget)
	img, err := d.Decode(context.Background(), bytes.NewReader(data))
	if err == nil {
		for frame, frameErr := range Frames(context.Background(), img) {
			if err = frameErr; err == nil {
				sums = append(sums, digest(frame.Image))
			}
		}
	}
	if errors.Is(err, errPanic) {
		t.Errorf("%x: %v", data, err)
	}
	return sums
}

// checkAnyFile wants no panic, not even one that becomes an error, and the same outcome with assembly as without.
func checkAnyFile(t *testing.T, data []byte) {
	fast := outcome(t, data)
	if fast == nil || !starts("\xff\xd8")(data) {
		return
	}
	defer func(was bool) { scanline.Vectors = was }(scanline.Vectors)
	scanline.Vectors = false
	if !slices.Equal(fast, outcome(t, data)) {
		t.Errorf("%x: the assembly gives other pixels", data)
	}
}

func TestDamagedFiles(t *testing.T) {
	rounds := 20
	if testing.Short() {
		rounds = 2
	}
	for name, data := range fixtures() {
		if strings.HasPrefix(name, "tall") || strings.HasPrefix(name, "restart") {
			continue // slow, and nothing new
		}
		rng := rand.New(rand.NewPCG(uint64(len(data)), 0))
		for range rounds {
			damaged := slices.Clone(data[:len(data)-rng.IntN(4)/3*rng.IntN(len(data))])
			damaged[rng.IntN(len(damaged))] = byte(rng.IntN(256))
			checkAnyFile(t, damaged)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, data := range fixtures() {
		f.Add(data)
	}
	f.Fuzz(checkAnyFile)
}
