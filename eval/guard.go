package eval

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/setting"
)

// A guard is a Guard and the names of its scores in the store.
type guard struct {
	Guard
	// id covers all its scores, and columns names each.
	id       key
	columns  []key
	rule     detect.Rule
	recovers bool
	// ready means that Config is set. A guard that learns is fitted only once a score is missing.
	ready   bool
	ranking *detect.Ranking
}

// settings lists the detectors' settings or, for a guard that learns, what it learns from.
func (g Guard) settings() (list []string) {
	if g.Fit != nil {
		return []string{g.Settings}
	}
	for _, d := range g.Config.Detectors {
		text := d.Name()
		if s, ok := d.(fmt.Stringer); ok {
			text += " (" + s.String() + ")"
		}
		list = append(list, text)
	}
	return list
}

// String returns the guard's settings, for those of another that is built on it.
func (g Guard) String() string { return strings.Join(g.settings(), ", ") }

func (r *run) prepare(spec Guard) (_ *guard, err error) {
	g := &guard{Guard: spec, rule: spec.Config.Rule, ready: spec.Fit == nil, recovers: spec.Config.Recovery != nil}
	if !g.ready {
		return g, r.prepareLearner(g)
	}
	for i, settings := range g.settings() {
		d := g.Config.Detectors[i]
		id := keyOf(settings)
		if _, ok := d.(fmt.Stringer); !ok {
			id = described("", fmt.Sprint(g.Name, " ", i))
		}
		g.columns = append(g.columns, keyOf(r.model, r.Seed, fmt.Sprintf("%T", d), id))
		g.id = keyOf(g.id, g.columns[i])
	}
	g.id = keyOf(g.id, fmt.Sprintf("%T %[1]v", g.Config.Recovery))
	err = r.checkConfig(g.Config)
	if err == nil && g.Calibration != nil {
		g.ranking, err = g.Calibration.Ranking(g.Config)
	}
	return g, err
}

// prepareLearner fits a guard only if the store doesn't know the shape that it will have.
func (r *run) prepareLearner(g *guard) error {
	g.id = keyOf(r.model, r.Seed, r.At, described(g.Settings, g.Name))
	for _, p := range r.fit {
		g.id = keyOf(g.id, p.key, p.label)
	}
	if err := r.store.load(g.id); err != nil {
		return err
	}
	shape := r.store.facts(g.id)
	if len(shape) == 0 {
		if err := r.learn(g); err != nil {
			return err
		}
		shape = facts{"detectors": float64(len(g.Config.Detectors)), "rule": float64(g.Config.Rule)}
		if g.Config.Recovery != nil {
			shape["recovers"] = 1
		}
		if err := r.store.add(g.id, shape); err != nil {
			return err
		}
	}
	g.rule, g.recovers = detect.Rule(shape["rule"]), shape["recovers"] != 0
	for i := range int(shape["detectors"]) {
		g.columns = append(g.columns, keyOf(g.id, i))
	}
	return nil
}

func (r *run) checkConfig(c detect.Config) error {
	if c.Model == nil || setting.ModelIdentity(c.Model) != setting.ModelIdentity(r.Model) {
		return errors.New("it watches another model than the one that is attacked")
	}
	if !c.Rule.Joins(len(c.Detectors)) {
		return fmt.Errorf("the rule %q can't join %d detectors", c.Rule, len(c.Detectors))
	}
	return nil
}

// learn fits a guard, unless it is ready.
func (r *run) learn(g *guard) (err error) {
	if g.ready {
		return nil
	}
	if len(r.fit) == 0 {
		return errors.New("it learns, and no images are left to fit it on")
	}
	r.clock.show("fitting " + g.Name)
	g.Config, err = g.Fit(r.ctx, &r.fitting)
	if err != nil {
		return err
	}
	g.ready = true
	return r.checkConfig(g.Config)
}

// learnFor fits a guard if the store lacks one of some facts for any of the pictures.
func (r *run) learnFor(g *guard, pictures []picture, needed ...key) error {
	for _, p := range pictures {
		if err := r.store.load(p.key); err != nil {
			return err
		}
		if !g.ready && !r.store.facts(p.key).has(needed...) {
			return blame("detector", g.Name, r.learn(g))
		}
	}
	return nil
}

// column names one detector's score at one of its random draws.
func (g *guard) column(i, draw int) key {
	if draw == 0 {
		return g.columns[i]
	}
	return keyOf(g.columns[i], draw)
}

// recovered names the label that the guard offers for a flagged image.
func (g *guard) recovered() key { return keyOf("recovered", g.id) }

// row returns the guard's scores at a draw.
func (g *guard) row(known facts, draw int) []float32 {
	row := make([]float32, len(g.columns))
	for i := range row {
		row[i] = float32(known[g.column(i, draw)])
	}
	return row
}

// rows returns the guard's scores for pictures that have been judged.
func (r *run) rows(g *guard, pictures []picture) [][]float32 {
	return mapped(pictures, func(p picture) []float32 { return g.row(r.store.facts(p.key), 0) })
}

// calibrate gives a guard its ranking. It needs every calibration image, even in a shard.
func (r *run) calibrate(g *guard) (err error) {
	if g.ranking != nil {
		return nil
	}
	if err := r.judge(aside("calibrating"), r.calibration, []*guard{g}, nil); err != nil {
		return err
	}
	g.ranking, err = detect.NewRanking(g.rule, r.rows(g, r.calibration))
	return err
}

// deploy returns the guard as a user would run it, and a key for all that its verdicts depend on.
func (r *run) deploy(g *guard) (*detect.Guard, key, error) {
	if err := errors.Join(r.learn(g), r.calibrate(g)); err != nil {
		return nil, "", err
	}
	calibration, err := g.ranking.Calibration(g.Config)
	if err != nil {
		return nil, "", err
	}
	var stored strings.Builder
	if err := calibration.Write(&stored); err != nil {
		return nil, "", err
	}
	deployed, err := detect.New(g.Config, calibration, detect.Options{FPR: r.rates[0], Policy: r.Policy})
	return deployed, keyOf(g.id, r.rates[0], stored.String()), err
}

// target returns the guard that an attack adapts to, and is retried against.
func (r *run) target(a Attack) *guard {
	return r.guards[max(0, slices.IndexFunc(r.guards, func(g *guard) bool { return g.Name == a.Against }))]
}
