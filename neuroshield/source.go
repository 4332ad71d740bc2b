package neuroshield

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/nn"
)

// A Source says how a collection of clean images becomes pairs.
type Source struct {
	// Attack makes the pairs, unless Attacked is set.
	Attack attack.Attack
	At     attack.At
	// Attacked holds an attacked version of each clean image, under the same name with any extension.
	Attacked []dataset.Sample
	// Pairs is the most pairs to fit on, and HoldOut the most to keep apart. Too few images are shared in proportion.
	Pairs, HoldOut int
	// Seed picks the images, and fixes the attack's draws. With nil the pick is that of 0, and the draws are secret.
	Seed *uint64
	// Progress, if set, hears of each pair that has been used.
	Progress func(stage string, done, total int)
}

// A Set is some pairs. They are made or read as All asks for them, on several cores, and always in the same order.
type Set struct {
	Len int
	All iter.Seq2[Pair, error]
}

// Split divides clean images into pairs to fit on and pairs to measure on.
func (s Source) Split(ctx context.Context, m nn.Model, clean []dataset.Sample) (fitting, heldOut Set, err error) {
	if s.Pairs < 1 || s.HoldOut < 0 || s.Attack == nil && s.Attacked == nil {
		return fitting, heldOut, errors.New("pairs need an attack or attacked images, a number of 1 or more, " +
			"and a number to hold out of 0 or more")
	}
	couples, err := matchByName(clean, s.Attacked)
	if err != nil {
		return fitting, heldOut, err
	}
	s.shuffle(couples)
	held := s.HoldOut
	if share := float64(len(couples)) / (float64(s.Pairs) + float64(held)); share < 1 && held > 0 {
		held = max(1, int(share*float64(held)))
	}
	rest := len(couples) - held
	if rest < 1 {
		return fitting, heldOut, errors.New("one image is too few to both fit and measure on: give about 75")
	}
	return s.set(ctx, m, "fitting", couples[:min(rest, s.Pairs)]), s.set(ctx, m, "measuring", couples[rest:]), nil
}

// shuffle is needed because name order is often class order.
func (s Source) shuffle(couples []couple) {
	seed := uint64(0)
	if s.Seed != nil {
		seed = *s.Seed
	}
	places := map[string][]byte{}
	for _, c := range couples {
		place := nn.SeedFor(seed, "sample of "+c.clean.Name)
		places[c.clean.Name] = place[:]
	}
	slices.SortStableFunc(couples, func(a, b couple) int {
		return bytes.Compare(places[a.clean.Name], places[b.clean.Name])
	})
}

// Each attack holds a whole pass for its gradient, and its ops use the cores that are left.
const maxAttacksAtOnce = 4

func (s Source) set(ctx context.Context, m nn.Model, stage string, couples []couple) Set {
	o := batch.Options{
		Workers:  min(runtime.GOMAXPROCS(0), maxAttacksAtOnce),
		Progress: batch.Counter(s.Progress, stage, len(couples)),
	}
	return Set{len(couples), batch.Map(ctx, batch.Of(couples), o, func(t *nn.Tape, c couple) (Pair, error) {
		return s.pairOf(t, m, c)
	})}
}

func (s Source) pairOf(t *nn.Tape, m nn.Model, c couple) (Pair, error) {
	clean, err := c.clean.Open()
	if err != nil {
		return Pair{}, err
	}
	if s.Attacked != nil {
		attacked, err := c.attacked.Open()
		return Pair{Name: c.clean.Path, Clean: clean, Adversarial: attacked, Label: c.clean.Label}, err
	}
	if s.Seed != nil {
		t.Seed(nn.SeedFor(*s.Seed, c.clean.Name))
	}
	pair, err := MakePair(t, s.Attack, m, clean, c.clean.Label, s.At)
	if err != nil {
		return Pair{}, fmt.Errorf("%s: %w", c.clean.Path, err)
	}
	pair.Name = c.clean.Path
	return pair, nil
}
