package fit

import (
	"context"
	"fmt"
	"image"
	"slices"

	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/damage"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/nn"
)

const (
	// attempts is about how many attacks a fit makes. No image gives more than maxTurns.
	attempts = 1500
	maxTurns = 9
	// changeTries is how many changes are drawn in search of one that an attack survives.
	changeTries = 2
)

// examples makes each source's examples, on every core. The lessons take turns, so each gets as many images.
func (p Plan) examples(ctx context.Context, sources []source) ([]Example, error) {
	lessons := attackLessons(p.Model.Info(), p.Surrogates)
	stage, turns := "attacking images to learn from", min(maxTurns, (attempts+len(sources)-1)/len(sources))
	if !p.Attacks {
		stage, turns = "teaching the witness", 0
	}
	options := batch.Options{Progress: batch.Counter(p.Progress, stage, len(sources))}
	made, err := batch.Collect(ctx, batch.Indices(len(sources)), options, func(t *nn.Tape, i int) ([]Example, error) {
		key := append([]any{"examples", p.Model, p.Seed, sources[i].image, i, turns}, p.Key...)
		for _, surrogate := range p.Surrogates {
			key = append(key, surrogate)
		}
		return work.Do(p.Work, key, func() ([]Example, error) {
			photo := maker{Plan: p, source: sources[i], class: cleanClass, tape: t}
			made, err := photo.all(lessons, i*turns, turns)
			if err != nil || !p.Attacks || i%2 == 1 {
				return made, err
			}
			more, err := photo.graphic(lessons, i/2)
			return append(made, more...), err
		})
	})
	if err != nil {
		return nil, fmt.Errorf("making examples to learn from: %w", err)
	}
	return slices.Concat(made...), nil
}

// A maker makes the examples of one source. They come in pairs, an attack and its clean twin, and whatever was done to
// one was done to the other. A fit that saw JPEG on clean images alone would learn that JPEG means harmless.
type maker struct {
	Plan
	source
	class string
	tape  *nn.Tape
	// label is the model's answer for the source.
	label int
	made  []Example
}

func (m *maker) all(lessons []attackLesson, first, turns int) ([]Example, error) {
	m.begin(-1)
	answer, err := nn.Classify(m.tape, m.Model, m.image)
	if err != nil {
		return nil, err
	}
	m.label = answer.Label
	if err := m.add(m.class, false, m.image); err != nil {
		return nil, err
	}
	for turn := first; turn < first+turns; turn++ {
		m.begin(turn)
		if err := m.addPairs(lessons[turn%len(lessons)]); err != nil {
			return nil, err
		}
	}
	return m.made, nil
}

// graphic returns the examples of one turn on a graphic that is made from the source.
func (m *maker) graphic(lessons []attackLesson, turn int) ([]Example, error) {
	m.begin(-2)
	img, err := drawGraphic(m.tape.Rand(), m.image)
	if err != nil {
		return nil, err
	}
	drawn := maker{Plan: m.Plan, source: source{m.name + graphicClass, img}, class: graphicClass, tape: m.tape}
	return drawn.all(lessons, turn, 1)
}

// begin gives each turn draws of its own.
func (m *maker) begin(turn int) {
	m.tape.Reset(m.tape.Context())
	if m.Seed != nil {
		m.tape.Seed(nn.SeedFor(*m.Seed, fmt.Sprint(m.name, turn, true)))
	}
}

func (m *maker) add(class string, attack bool, img image.Image) error {
	defer m.tape.Rewind(m.tape.Mark())
	values, err := m.Features(m.tape, img, m.tape.Input(img, m.Model.Info().Preprocess))
	m.made = append(m.made, Example{Class: class, Attack: attack, Values: values})
	return err
}

// addPairs adds an attack as it was made, and again after a change that it survives.
func (m *maker) addPairs(lesson attackLesson) error {
	attacked, err := lesson.teach(m.tape, m.Model, m.image)
	if attacked == nil {
		return err
	}
	m.made[0].Weight++ // the source itself is this attack's twin
	if err := m.add(lesson.class, true, attacked); err != nil {
		return err
	}
	size, input := attacked.Bounds().Size(), m.Model.Info().Preprocess
	for range changeTries {
		class, change := drawChange(m.tape.Rand(), size, input)
		changed, err := m.surviving(change, attacked)
		if err != nil {
			return err
		}
		if changed == nil {
			continue
		}
		if size != m.image.Bounds().Size() { // the attack was made on the resized image
			change = damage.Fit(input).Then(change)
		}
		twin, err := change(m.image, m.tape.Rand())
		if err != nil {
			return err
		}
		if err := m.add(lesson.class, true, changed); err != nil {
			return err
		}
		if m.class == graphicClass {
			class = graphicClass
		}
		return m.add(class, false, twin)
	}
	return nil
}

// surviving returns the attacked image after a change, or nil if that doesn't fool the model. The faint trace of a
// failed attack under heavy damage would teach the fit to flag the damage.
func (m *maker) surviving(change damage.Change, attacked image.Image) (image.Image, error) {
	changed, err := change(attacked, m.tape.Rand())
	if err != nil {
		return nil, err
	}
	answer, err := nn.Classify(m.tape, m.Model, changed)
	if err != nil || answer.Label == m.label {
		return nil, err
	}
	return changed, nil
}
