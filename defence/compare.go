package defence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/labels"
	"github.com/vitshield/vitshield/internal/preflight"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/nn"
)

// An Entry is one defence of a [Comparison].
type Entry struct {
	Name string
	// Settings names all that the label depends on but the model, the image and the seed.
	Settings string
	Classify func(t *nn.Tape, img image.Image) (int, error)
}

// A Comparison measures defences beside the model alone, on labelled images.
type Comparison struct {
	Model   nn.Model
	Entries []Entry
	// Walk says how paths are walked. The labels are read as the model's classes.
	Walk dataset.Options
	// Seed fixes the draws, which are otherwise secret.
	Seed *uint64
	// Work, if set, names a folder that keeps the answers, so that a run that was stopped doesn't repeat them.
	Work string
	// Progress, if set, hears of each image.
	Progress func(stage string, done, total int)
}

// A Row is how one defence did on one set of images. The model alone is the defence "none".
type Row struct {
	Path    string `json:"path"`
	Defence string `json:"defence"`
	Score
	Accuracy float64 `json:"accuracy"`
}

// Run takes each path as a set of its own, such as clean images or attacked ones.
func (c Comparison) Run(ctx context.Context, paths []string) (rows []Row, err error) {
	c.Entries = slices.Concat([]Entry{{Name: "none", Settings: "none", Classify: Of(c.Model)}}, c.Entries)
	c.Walk.Labels = true
	c.Walk.Classes = c.Model.Info().Classes
	sets := make([][]preflight.Image, len(paths))
	bad := make([]error, len(paths))
	for i := range paths {
		sets[i], bad[i] = preflight.Paths(ctx, paths[i:i+1], c.Walk, c.Progress)
		if at := slices.IndexFunc(sets[i], func(s preflight.Image) bool { return s.Label < 0 }); at >= 0 {
			bad[i] = fmt.Errorf("%s has no true label: give a labels.csv or class folders", sets[i][at].Path)
		}
	}
	if err := errors.Join(bad...); err != nil {
		return nil, err
	}
	for i, path := range paths {
		scores, err := c.measure(ctx, path, sets[i])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for d, score := range scores {
			rows = append(rows, Row{path, c.Entries[d].Name, score[0], score[0].Accuracy()})
		}
	}
	return rows, nil
}

func (c Comparison) measure(ctx context.Context, path string, samples []preflight.Image) ([][]Score, error) {
	o := batch.Options{Progress: batch.Counter(c.Progress, "measuring "+path, len(samples))}
	var defences []Defence
	settings := []any{c.Model, c.Seed}
	for _, e := range c.Entries {
		defences = append(defences, e.Classify)
		settings = append(settings, e.Settings)
	}
	answers, err := batch.Collect(ctx, batch.Of(samples), o, func(t *nn.Tape, s preflight.Image) ([][]int, error) {
		img, err := s.Open()
		if err != nil {
			return nil, err
		}
		return work.Do(work.Folder(c.Work), append([]any{s.Name, img}, settings...), func() ([][]int, error) {
			a, err := Case{Name: s.Name, Versions: []image.Image{img}}.answer(t, defences, c.Seed)
			return a.answers, err
		})
	})
	scores := slices.Collect(slices.Chunk(make([]Score, len(defences)), 1))
	var bare []labels.Pair
	for i := range answers {
		count(scores, answers[i], samples[i].Label)
		bare = append(bare, labels.Pair{Label: samples[i].Label, Answer: answers[i][0][0]})
	}
	// A set may be attacked, so a low accuracy alone proves nothing against its labels.
	return scores, cmp.Or(err, labels.Renumbered(c.Model.Info(), bare))
}
