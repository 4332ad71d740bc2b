package eval

import (
	"errors"
	"image"
	"path/filepath"
)

// A Fitting gives a guard that learns the images that are set aside for it.
type Fitting struct{ run *run }

// Seed returns the suite's seed. A fit must draw from nothing else.
func (f *Fitting) Seed() uint64 { return f.run.Seed }

// Progress reports how far a long fit has come.
func (f *Fitting) Progress(stage string, done, total int) { f.run.clock.aside(stage, done, total) }

// Work returns a folder in which a long fit may keep its own work, or nothing if the run has none.
func (f *Fitting) Work() string {
	if f.run.store.roots == nil {
		return ""
	}
	return filepath.Join(f.run.store.roots[0], "fits")
}

// Clean returns the clean images.
func (f *Fitting) Clean() ([]image.Image, error) { return openAll(f.run.fit) }

// Adversarial attacks the clean images, or reads what the store has, and returns those that fool the model.
func (f *Fitting) Adversarial(a Attack) ([]image.Image, error) {
	if a.Method == nil {
		return nil, errors.New("a detector can't learn from an attack that adapts to one")
	}
	t := newTrial(a, a.Method)
	if err := f.run.attack(t, "", first(f.run.fit, a.Images), a.Successes); err != nil {
		return nil, err
	}
	return openAll(t.successes())
}

func openAll(pictures []picture) (images []image.Image, err error) {
	images = make([]image.Image, len(pictures))
	for i, p := range pictures {
		images[i], err = p.open()
		if err != nil {
			return nil, err
		}
	}
	return images, nil
}
