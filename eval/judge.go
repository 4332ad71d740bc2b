package eval

import (
	"fmt"
	"image"
	"math"
	"slices"
	"time"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// judge stores the model's answer, the guards' scores and the defences' labels for each picture.
func (r *run) judge(stage string, pictures []picture, guards []*guard, defences []Defence) error {
	return r.judgeAs(checking, stage, pictures, guards, defences)
}

// judgeAs is judge for work that the clock counts under another kind.
func (r *run) judgeAs(kind, stage string, pictures []picture, guards []*guard, defences []Defence) error {
	for _, p := range pictures {
		known, err := r.store.facts(p.key)
		if err != nil {
			return err
		}
		for _, g := range guards {
			if !g.ready && g.row(known, 0) == nil {
				if err := r.learn(g); err != nil {
					return fmt.Errorf("detector %s: %w", g.Name, err)
				}
			}
		}
	}
	return r.each(kind, stage, pictures, func(t *nn.Tape, i int) (bool, error) {
		e, err := r.examine(t, pictures[i])
		if err == nil {
			err = e.classify()
		}
		for i := 0; i < len(guards) && err == nil; i++ {
			err = e.score(guards[i], 0)
		}
		for i := 0; i < len(defences) && err == nil; i++ {
			err = e.defend(defences[i])
		}
		if err != nil {
			return false, err
		}
		return e.save()
	})
}

// An examination adds to what is known of one picture. It decodes the picture only if something is missing.
type examination struct {
	*run
	picture
	tape        *nn.Tape
	known, news facts
	image       image.Image
	evidence    *detect.Evidence
}

func (r *run) examine(t *nn.Tape, p picture) (*examination, error) {
	known, err := r.store.facts(p.key)
	return &examination{run: r, picture: p, tape: t, known: known, news: facts{}}, err
}

// fill computes a fact that isn't known. Every fact starts from the same draws, so none depends on which others are computed.
func (e *examination) fill(fact key, draw int, compute func() (float64, error)) (err error) {
	if _, ok := e.known[fact]; ok {
		return nil
	}
	if e.image == nil {
		if e.image, err = e.open(); err != nil {
			return err
		}
	}
	e.seed(draw)
	value, err := compute()
	if err == nil {
		e.known[fact], e.news[fact] = value, value
	}
	return err
}

func (e *examination) seed(draw int) {
	e.tape.Seed(nn.SeedFor(e.Seed, fmt.Sprint("check ", e.key, " ", draw)))
}

// passes returns the evidence, through which all guards share their passes over the picture.
func (e *examination) passes() *detect.Evidence {
	if e.evidence == nil {
		attention := slices.ContainsFunc(e.guards, func(g *guard) bool { return g.Config.Attention })
		input := e.tape.Input(e.image, e.Model.Info().Preprocess)
		patches := slices.ContainsFunc(e.guards, func(g *guard) bool { return g.Config.Patches })
		e.evidence = detect.Config{Model: e.Model, Attention: attention, Patches: patches}.Evidence(e.tape, input)
		e.evidence.Image = e.image
	}
	return e.evidence
}

func (e *examination) classify() error {
	return e.fill(e.answer, 0, func() (float64, error) {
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

func (e *examination) score(g *guard, draw int) error {
	for i := range g.columns {
		if err := e.fill(g.column(i, draw), draw, func() (float64, error) {
			// One whole pass over a second view serves every layer; detectors in rising order would each start again.
			for _, view := range g.Config.Views {
				e.passes().View(view, 0)
				e.seed(draw)
			}
			score := g.Config.Detectors[i].Score(e.passes())
			if err := e.tape.Err(); err != nil {
				return 0, err
			}
			if len(score.Data) != 1 || !(math.Abs(float64(score.Data[0])) <= math.MaxFloat32) {
				return 0, fmt.Errorf("its score is %v, not one finite value", score.Data)
			}
			return float64(score.Data[0]), nil
		}); err != nil {
			return fmt.Errorf("detector %s: %w", g.Name, err)
		}
	}
	return nil
}

// recover stores the label that a guard would offer for the picture.
func (e *examination) recover(g *guard) error {
	return e.fill(g.recovered(), 0, func() (float64, error) {
		p, err := g.Config.Recover(e.passes())
		return float64(p.Label), err
	})
}

// forget drops the passes, so that the next score draws its views anew.
func (e *examination) forget() {
	e.tape.Reset(e.ctx)
	e.evidence = nil
}

func (r *run) defenceFact(d Defence) key {
	return keyOf("defence", r.model, r.Seed, d.Name, d.Settings)
}

func (e *examination) defend(d Defence) error {
	return e.fill(e.defenceFact(d), 0, func() (float64, error) {
		defer e.tape.Rewind(e.tape.Mark())
		label, err := d.Classify(e.tape, e.image)
		if err != nil {
			return 0, fmt.Errorf("defence %s: %w", d.Name, err)
		}
		return float64(label), nil
	})
}

func (e *examination) save() (worked bool, err error) {
	if len(e.news) == 0 {
		return false, nil
	}
	return true, e.store.add(e.key, e.news)
}

// labels returns a stored label for each picture.
func (r *run) labels(pictures []picture, fact key) ([]int, error) {
	labels := make([]int, len(pictures))
	for i, p := range pictures {
		known, err := r.store.facts(p.key)
		if err != nil {
			return nil, err
		}
		labels[i] = int(known[fact])
	}
	return labels, nil
}

// labelled returns clean pictures with the model's answer as the label of any that has none.
func (r *run) labelled(pictures []picture) ([]picture, error) {
	if err := r.judgeAs("", "classifying", pictures, nil, nil); err != nil {
		return nil, err
	}
	answers, err := r.labels(pictures, r.answer)
	pictures = slices.Clone(pictures)
	for i, answer := range answers {
		if pictures[i].label < 0 {
			pictures[i].label = answer
		}
	}
	return pictures, err
}
