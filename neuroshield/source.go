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
	"github.com/vitshield/vitshield/internal/copies"
	"github.com/vitshield/vitshield/internal/labels"
	"github.com/vitshield/vitshield/internal/preflight"
	"github.com/vitshield/vitshield/internal/work"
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
	// Work, if set, names a folder that keeps each attacked image and each measurement, so that a job that was
	// stopped doesn't repeat them. The caller removes it.
	Work string
	// Progress, if set, hears of each pair that has been used.
	Progress func(stage string, done, total int)
}

// A Set is some pairs. They are made or read as All asks for them, on several cores, and always in the same order.
// An empty set has no All.
type Set struct {
	Len int
	All iter.Seq2[Pair, error]
}

// Split divides clean images into pairs to fit on and pairs to measure on. It first decodes the images that it
// takes, names all that are bad, passes over copies of a picture, and checks that any labels fit the model.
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
	if couples, err = s.take(ctx, m, couples); err != nil {
		return fitting, heldOut, err
	}
	held := s.held(len(couples))
	rest := len(couples) - held
	if rest < 1 {
		return fitting, heldOut, errors.New("one picture is too few to both fit and measure on: give 75 or more")
	}
	return s.set(ctx, m, "fitting", couples[:min(rest, s.Pairs)]), s.set(ctx, m, "measuring", couples[rest:]), nil
}

// held returns how many of n pairs to keep apart. Fitting gets its share of too few, and half of them at least.
func (s Source) held(n int) int {
	even := min(s.HoldOut, s.Pairs)
	share := float64(n) * float64(even) / (float64(s.Pairs) + float64(even))
	return min(s.HoldOut, max(1, int(share), n-s.Pairs))
}

// take returns as many of the couples as are needed, from the front, once it has checked them.
func (s Source) take(ctx context.Context, m nn.Model, couples []couple) (taken []couple, _ error) {
	wanted := min(s.Pairs, len(couples)) + min(s.HoldOut, len(couples))
	var seen copies.Set
	var clean []dataset.Sample
	for next := range slices.Chunk(couples, max(1, wanted)) {
		var files []dataset.Sample
		for _, c := range next {
			files = append(files, c.clean)
		}
		for i := 0; s.Attacked != nil && i < len(next); i++ {
			files = append(files, next[i].attacked)
		}
		images, err := preflight.Samples(ctx, files, s.Progress)
		if err != nil {
			return nil, err
		}
		for i, c := range next {
			if len(taken) < wanted && (s.HoldOut == 0 || !seen.Add(images[i].Print)) {
				taken = append(taken, c)
				clean = append(clean, c.clean)
			}
		}
		if len(taken) == wanted {
			break
		}
	}
	return taken, labels.Check(ctx, m, clean)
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
	if len(couples) == 0 {
		return Set{}
	}
	o := batch.Options{
		Workers:  min(runtime.GOMAXPROCS(0), maxAttacksAtOnce),
		Progress: batch.Counter(s.Progress, stage, len(couples)),
	}
	return Set{len(couples), batch.Map(ctx, batch.Of(couples), o, func(t *nn.Tape, c couple) (Pair, error) {
		return s.pairOf(t, m, c)
	})}
}

func (s Source) pairOf(t *nn.Tape, m nn.Model, c couple) (pair Pair, err error) {
	pair = Pair{Name: c.clean.Path, Label: c.clean.Label, work: work.Folder(s.Work)}
	if pair.Clean, err = c.clean.Open(); err != nil {
		return pair, err
	}
	if s.Attacked != nil {
		pair.Adversarial, err = c.attacked.Open()
		return pair, err
	}
	if s.Seed != nil {
		t.Seed(nn.SeedFor(*s.Seed, c.clean.Name))
	}
	type attacked struct {
		Image, Target work.Picture
		Label         int
	}
	key := []any{"pair", m, attack.Identity(s.Attack), s.At, s.Seed, c.clean.Name, pair.Clean, pair.Label}
	made, err := work.Do(pair.work, key, func() (attacked, error) {
		p, err := MakePair(t, s.Attack, m, pair.Clean, pair.Label, s.At)
		return attacked{work.Picture{Image: p.Adversarial}, work.Picture{Image: p.Target}, p.Label}, err
	})
	if err != nil {
		return pair, fmt.Errorf("%s: %w", pair.Name, err)
	}
	pair.Adversarial, pair.Target, pair.Label = made.Image.Image, made.Target.Image, made.Label
	return pair, nil
}
