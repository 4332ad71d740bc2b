package fit

import (
	"context"
	"fmt"
	"image"
	"slices"

	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/nn"
)

const (
	// attempts is about how many attacks a fit makes. No image gives more than maxTurns.
	attempts = 1500
	maxTurns = 9
)

// examples attacks and damages the sources, on every core. The lessons take turns, so each gets as many images.
func (p Plan) examples(ctx context.Context, sources []source) ([]Example, error) {
	info := p.Model.Info()
	lessons := attackLessons(info, p.Surrogates)
	turns := min(maxTurns, (attempts+len(sources)-1)/len(sources))
	options := batch.Options{Progress: batch.Counter(p.Progress, "attacking images to learn from", len(sources))}
	made, err := batch.Collect(ctx, batch.Indices(len(sources)), options, func(t *nn.Tape, i int) (made []Example, err error) {
		s := sources[i]
		// learn measures what change makes of the source, unless that is nil.
		learn := func(turn int, attack bool, change func() (string, image.Image, error)) {
			if err != nil {
				return
			}
			t.Reset(ctx)
			if p.Seed != nil {
				t.Seed(nn.SeedFor(*p.Seed, fmt.Sprint(s.name, turn, attack)))
			}
			e := Example{Attack: attack}
			var img image.Image
			e.Class, img, err = change()
			if img != nil && err == nil {
				e.Features, err = p.Features(t, img, t.Input(img, info.Preprocess))
				made = append(made, e)
			}
		}
		learn(-1, false, func() (string, image.Image, error) { return cleanClass, s.image, nil })
		for turn := i * turns; turn < (i+1)*turns; turn++ {
			learn(turn, false, func() (string, image.Image, error) {
				class, change := harmlessLesson(t.Rand(), turn, s.image.Bounds().Size(), info.Preprocess)
				img, err := change(s.image, t.Rand())
				return class, img, err
			})
			learn(turn, true, func() (string, image.Image, error) {
				lesson := lessons[turn%len(lessons)]
				img, err := lesson.teach(t, p.Model, s.image)
				return lesson.class, img, err
			})
		}
		return made, err
	})
	if err != nil {
		return nil, fmt.Errorf("making attacks to learn from: %w", err)
	}
	return slices.Concat(made...), nil
}
