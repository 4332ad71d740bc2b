package eval

import (
	"fmt"
	"image"
	"slices"
	"time"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// judge stores the model's answer, the guards' scores and the defences' labels for each picture.
func (r *run) judge(s stage, pictures []picture, guards []*guard, defences []Defence) error {
	for _, g := range guards {
		if err := r.learnFor(g, pictures, g.columns...); err != nil {
			return err
		}
	}
	return r.examine(s, pictures, func(e *examination, _ int) {
		e.classify()
		for _, g := range guards {
			e.score(g, 0)
		}
		for _, d := range defences {
			e.defend(d)
		}
	})
}

// An examination adds to what is known of one picture. It decodes the picture only if something is missing, and does nothing
// after its first error.
type examination struct {
	*run
	picture
	tape        *nn.Tape
	known, news facts
	image       image.Image
	evidence    *detect.Evidence
	err         error
}

// examine calls look for each picture and its index, on every core, and stores what it learns.
func (r *run) examine(s stage, pictures []picture, look func(e *examination, i int)) error {
	return r.each(s, pictures, func(t *nn.Tape, i int) (bool, error) {
		p := pictures[i]
		if err := r.store.load(p.key); err != nil {
			return false, err
		}
		e := &examination{run: r, picture: p, tape: t, known: r.store.facts(p.key), news: facts{}}
		look(e, i)
		if e.err != nil {
			return false, e.err
		}
		return len(e.news) > 0, r.store.add(p.key, e.news)
	})
}

// fill computes a fact that isn't known. Every fact starts from the same draws, so none depends on which others are computed.
// An error is put down to who.
func (e *examination) fill(who string, fact key, draw int, compute func() (float64, error)) {
	if _, ok := e.known[fact]; ok || e.err != nil {
		return
	}
	if e.image == nil {
		e.image, e.err = e.open()
	}
	if e.err != nil {
		return
	}
	e.tape.Seed(e.seed(draw))
	value, err := compute()
	if err != nil {
		e.err = fmt.Errorf("%s: %w", who, err)
	}
	e.known[fact], e.news[fact] = value, value
}

func (e *examination) seed(draw int) nn.Seed {
	return nn.SeedFor(e.Seed, fmt.Sprint("check ", e.key, " ", draw))
}

// passes returns the evidence, through which all guards share their passes over the picture.
func (e *examination) passes() *detect.Evidence {
	if e.evidence == nil {
		all := detect.Config{Model: e.Model}
		for _, g := range e.guards {
			all.Attention = all.Attention || g.Config.Attention
			all.Patches = all.Patches || g.Config.Patches
		}
		e.evidence = all.Evidence(e.tape, e.tape.Input(e.image, e.Model.Info().Preprocess))
		e.evidence.Image = e.image
	}
	return e.evidence
}

// forget drops the passes, so that the next score draws its views anew.
func (e *examination) forget() {
	e.tape.Reset(e.ctx)
	e.evidence = nil
}

func (e *examination) classify() {
	e.fill("the model", e.answer, 0, func() (float64, error) {
		began := time.Now()
		logits := e.passes().View(nil, 0).Logits
		if err := e.tape.Err(); err != nil {
			return 0, err
		}
		e.clock.passTook(time.Since(began))
		p, err := e.Model.Info().Predict(logits.Data)
		return float64(p.Label), err
	})
}

func (e *examination) score(g *guard, draw int) {
	for i := range g.columns {
		e.fill("detector "+g.Name, g.column(i, draw), draw, func() (float64, error) {
			// One whole pass over a second view serves every layer; detectors in rising order would each start again.
			for _, view := range g.Config.Views {
				e.passes().View(view, 0)
				e.tape.Seed(e.seed(draw))
			}
			one, score := detect.Config{Detectors: g.Config.Detectors[i : i+1]}, []float32{0}
			err := one.Score(e.passes(), score)
			return float64(score[0]), err
		})
	}
}

// recover stores the label that a guard would offer for the picture.
func (e *examination) recover(g *guard) {
	e.fill("detector "+g.Name, g.recovered(), 0, func() (float64, error) {
		p, err := g.Config.Recover(e.passes())
		return float64(p.Label), err
	})
}

func (r *run) defenceFact(d Defence) key {
	return keyOf("defence", r.model, r.Seed, described(d.Settings, d.Name))
}

func (e *examination) defend(d Defence) {
	e.fill("defence "+d.Name, e.defenceFact(d), 0, func() (float64, error) {
		defer e.tape.Rewind(e.tape.Mark())
		label, err := d.Classify(e.tape, e.image)
		return float64(label), err
	})
}

// label returns a stored label of a picture that has been examined.
func (r *run) label(p picture, fact key) int { return int(r.store.facts(p.key)[fact]) }

// labelled returns clean pictures with the model's answer as the label of any that has none.
func (r *run) labelled(pictures []picture) ([]picture, error) {
	if err := r.judge(aside("classifying"), pictures, nil, nil); err != nil {
		return nil, err
	}
	pictures = slices.Clone(pictures)
	for i, p := range pictures {
		if p.label < 0 {
			pictures[i].label = r.label(p, r.answer)
		}
	}
	return pictures, nil
}
