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
	// attempts is about how many attacks a fit makes. No image gives more than maxTurns, or maxSmallTurns for a small model.
	attempts      = 1500
	maxTurns      = 9
	maxSmallTurns = 4
	// changeTries is how many changes are drawn in search of one that an attack survives.
	changeTries   = 2
	extraTextures = 6
	// noLabel is one that a model never gives.
	noLabel = -1
)

// examples makes each source's examples, on every core. The lessons take turns, so each gets as many images.
func (p Plan) examples(ctx context.Context, sources []source) (_ []Example, err error) {
	lessons := p.lessons()
	stage, turns := "attacking images to learn from", min(maxTurns, (attempts+len(sources)-1)/len(sources))
	if p.Small {
		turns = min(turns, maxSmallTurns)
	}
	if !p.Attacks {
		stage, turns = "teaching the witness", 0
	} else if p.draft, err = p.draftsWell(ctx, sources); err != nil {
		return nil, err
	}
	options := batch.Options{Progress: batch.Counter(p.Progress, stage, len(sources))}
	made, err := batch.Collect(ctx, batch.Indices(len(sources)), options, func(t *nn.Tape, i int) ([]Example, error) {
		key := append([]any{"examples 4", p.Model, p.Seed, sources[i].image, i, turns, p.draft}, p.Key...)
		for _, surrogate := range p.Surrogates {
			key = append(key, surrogate)
		}
		return work.Do(p.Work, key, func() ([]Example, error) {
			photo := maker{Plan: p, source: sources[i], class: CleanClass, tape: t}
			made, err := photo.all(lessons, p.firstTurn(i, turns), p.firstTurn(i+1, turns))
			if err == nil && p.Attacks && p.Small {
				made, err = photo.withTextures(made)
			}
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
	for source, examples := range made {
		for i := range examples {
			examples[i].Source = source
		}
	}
	return slices.Concat(made...), nil
}

// firstTurn numbers the turns across the sources. Every other source also gives a graphic, which for a small model takes
// the place of one of its turns.
func (p Plan) firstTurn(source, turns int) int {
	if p.Small && turns > 1 {
		return source*turns - (source+1)/2
	}
	return source * turns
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

func (m *maker) all(lessons []attackLesson, first, end int) ([]Example, error) {
	m.begin(-1)
	if m.values != nil {
		m.made = []Example{{Class: m.class, Values: m.values}}
	} else if _, err := m.add(m.class, false, m.image, noLabel); err != nil {
		return nil, err
	}
	m.label = m.labelOf(m.made[0])
	for turn := first; turn < end; turn++ {
		m.begin(turn)
		if err := m.addPairs(lessons[turn%len(lessons)]); err != nil {
			return nil, err
		}
	}
	return m.made, nil
}

// withTextures adds the source after more changes, of which only the texture is measured. A brief fit would otherwise
// meet too few of each kind, and take heavy noise for an attack.
func (m *maker) withTextures(made []Example) ([]Example, error) {
	input := m.Model.Info().Preprocess
	for i := range extraTextures {
		m.begin(-3 - i)
		class, change := drawChange(m.tape.Rand(), m.image.Bounds().Size(), input)
		changed, err := change(m.image, m.tape.Rand())
		if err != nil {
			return nil, err
		}
		values := m.Retexture(m.tape, made[0].Values, m.tape.Input(changed, input))
		if err := m.tape.Err(); err != nil {
			return nil, err
		}
		made = append(made, Example{Class: class, Values: values, Borrowed: true})
	}
	return made, nil
}

// graphic returns the examples of one turn on a graphic that is made from the source.
func (m *maker) graphic(lessons []attackLesson, turn int) ([]Example, error) {
	m.begin(-2)
	img, err := drawGraphic(m.tape.Rand(), m.image)
	if err != nil {
		return nil, err
	}
	drawn := maker{Plan: m.Plan, source: source{name: m.name + graphicClass, image: img}, class: graphicClass, tape: m.tape}
	return drawn.all(lessons, turn, turn+1)
}

// begin gives each turn draws of its own.
func (m *maker) begin(turn int) {
	m.tape.Reset(m.tape.Context())
	m.tape.SetDraft(m.draft)
	if m.Seed != nil {
		m.tape.Seed(nn.SeedFor(*m.Seed, fmt.Sprint(m.name, turn, true)))
	}
}

// add measures an example, and reports whether it kept it. It keeps none to which the model gives the label unless.
func (m *maker) add(class string, attack bool, img image.Image, unless int) (kept bool, _ error) {
	defer m.tape.Rewind(m.tape.Mark())
	values, err := m.Features(m.tape, m.tape.Input(img, m.Model.Info().Preprocess), unless)
	if values == nil || err != nil {
		return false, err
	}
	m.made = append(m.made, Example{Class: class, Attack: attack, Values: values})
	return true, nil
}

// addPairs adds an attack as it was made, and again after a change that it survives.
func (m *maker) addPairs(lesson attackLesson) error {
	attacked, err := lesson.attempt(m.tape, m.Model, m.image, m.label)
	if attacked == nil {
		return err
	}
	failure := m.label
	if lesson.visible {
		failure = noLabel
	}
	kept, err := m.add(lesson.class, true, attacked, failure)
	if !kept {
		return err
	}
	m.made[0].Weight++ // the source itself is this attack's twin
	if m.labelOf(m.made[len(m.made)-1]) == m.label {
		return nil // it failed as it was made, so it has nothing to survive
	}
	for range changeTries {
		kept, err = m.addChanged(lesson.class, attacked)
		if kept || err != nil {
			break
		}
	}
	return err
}

// addChanged draws a change, and adds the attack and its twin after it if the model is still fooled. The faint trace of a
// failed attack under heavy damage would teach the fit to flag the damage.
func (m *maker) addChanged(attackClass string, attacked image.Image) (kept bool, _ error) {
	size, input := attacked.Bounds().Size(), m.Model.Info().Preprocess
	class, change := drawChange(m.tape.Rand(), size, input)
	changed, err := change(attacked, m.tape.Rand())
	if err != nil {
		return false, err
	}
	kept, err = m.add(attackClass, true, changed, m.label)
	if !kept {
		return false, err
	}
	if size != m.image.Bounds().Size() { // the attack was made on the resized image
		change = damage.Fit(input).Then(change)
	}
	twin, err := change(m.image, m.tape.Rand())
	if err != nil {
		return false, err
	}
	if m.class == graphicClass {
		class = graphicClass
	}
	return m.add(class, false, twin, noLabel)
}
