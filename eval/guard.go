package eval

import (
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/detect"
)

// A guard is a Guard and the names of its scores in the store.
type guard struct {
	Guard
	columns  []key
	rule     detect.Rule
	recovers bool
	// ready means that Config is set. A guard that learns is fitted only once a score is missing.
	ready   bool
	ranking *detect.Ranking
}

func settingsOf(d detect.Detector) string {
	if s, ok := d.(fmt.Stringer); ok {
		return fmt.Sprintf("%s (%s)", d.Name(), s)
	}
	return d.Name()
}

// settings lists the detectors' settings or, for a guard that learns, what it learns from.
func (g Guard) settings() (list []string) {
	if g.Fit != nil {
		return []string{g.Settings}
	}
	for _, d := range g.Config.Detectors {
		list = append(list, settingsOf(d))
	}
	return list
}

// String returns the guard's settings, for those of another that is built on it.
func (g Guard) String() string { return strings.Join(g.settings(), ", ") }

func (r *run) prepare(spec Guard) (*guard, error) {
	g := &guard{Guard: spec, rule: spec.Config.Rule, ready: spec.Fit == nil, recovers: spec.Config.Recovery != nil}
	if g.ready {
		for _, d := range g.Config.Detectors {
			g.columns = append(g.columns, keyOf(r.model, r.Seed, fmt.Sprintf("%T", d), settingsOf(d)))
		}
		err := r.checkConfig(g.Config)
		if err == nil && g.Calibration != nil {
			g.ranking, err = g.Calibration.Ranking(g.Config)
		}
		return g, err
	}
	subject := keyOf(r.model, r.Seed, r.At, g.Settings)
	for _, p := range r.fit {
		subject = keyOf(subject, p.key, p.label)
	}
	shape, err := r.store.facts(subject)
	if err != nil {
		return nil, err
	}
	if len(shape) == 0 {
		if err := r.learn(g); err != nil {
			return nil, err
		}
		shape = facts{"detectors": float64(len(g.Config.Detectors)), "rule": float64(g.Config.Rule)}
		if g.Config.Recovery != nil {
			shape["recovers"] = 1
		}
		err = r.store.add(subject, shape)
	}
	g.rule, g.recovers = detect.Rule(shape["rule"]), shape["recovers"] != 0
	for i := range int(shape["detectors"]) {
		g.columns = append(g.columns, keyOf(subject, i))
	}
	return g, err
}

func (r *run) checkConfig(c detect.Config) error {
	if c.Model == nil || Identify(c.Model) != Identify(r.Model) {
		return errors.New("it watches another model than the one that is attacked")
	}
	if len(c.Detectors) == 0 || c.Rule < detect.Sum || int(c.Rule) >= len(c.Detectors) {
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
	if g.Config, err = g.Fit(r.ctx, &r.fitting); err != nil {
		return err
	}
	g.ready = true
	return r.checkConfig(g.Config)
}

// A Fitting gives a guard that learns the images that are set aside for it.
type Fitting struct{ run *run }

// Seed returns the suite's seed. A fit must draw from nothing else.
func (f *Fitting) Seed() uint64 { return f.run.Seed }

// Clean returns the clean images.
func (f *Fitting) Clean() ([]image.Image, error) { return openAll(f.run.fit) }

// Adversarial attacks the clean images, or reads what the store has, and returns those that fool the model.
func (f *Fitting) Adversarial(a Attack) ([]image.Image, error) {
	if a.Method == nil {
		return nil, errors.New("a detector can't learn from an attack that adapts to one")
	}
	t := &trial{Attack: a, settings: settingsOfAttack(a, a.Method)}
	if err := f.run.attack(t, a.Method, "", f.run.fit[:limit(a.Images, len(f.run.fit))], a.Successes); err != nil {
		return nil, err
	}
	return openAll(t.successes())
}

func openAll(pictures []picture) (images []image.Image, err error) {
	images = make([]image.Image, len(pictures))
	for i, p := range pictures {
		if images[i], err = p.open(); err != nil {
			return nil, err
		}
	}
	return images, nil
}

// column names one detector's score at one of its random draws.
func (g *guard) column(i, draw int) key {
	if draw == 0 {
		return g.columns[i]
	}
	return keyOf(g.columns[i], draw)
}

// recovered names the label that the guard offers for a flagged image.
func (g *guard) recovered() key { return keyOf("recovered", g.columns) }

// row returns the guard's scores, or nil if any is missing.
func (g *guard) row(known facts, draw int) []float32 {
	row := make([]float32, len(g.columns))
	for i := range row {
		score, ok := known[g.column(i, draw)]
		if !ok {
			return nil
		}
		row[i] = float32(score)
	}
	return row
}

// rows returns the guard's scores for pictures that have been judged.
func (r *run) rows(g *guard, pictures []picture) ([][]float32, error) {
	rows := make([][]float32, len(pictures))
	for i, p := range pictures {
		known, err := r.store.facts(p.key)
		if err != nil {
			return nil, err
		}
		rows[i] = g.row(known, 0)
	}
	return rows, nil
}

// calibrate gives a guard its ranking. It needs every calibration image, even in a shard.
func (r *run) calibrate(g *guard) error {
	if g.ranking != nil {
		return nil
	}
	if err := r.judgeAs("", "calibrating", r.calibration, []*guard{g}, nil); err != nil {
		return err
	}
	rows, err := r.rows(g, r.calibration)
	if err == nil {
		g.ranking, err = detect.NewRanking(g.rule, rows)
	}
	return err
}

// deploy returns the guard as a user would run it.
func (r *run) deploy(g *guard) (*detect.Guard, error) {
	if err := errors.Join(r.learn(g), r.calibrate(g)); err != nil {
		return nil, err
	}
	calibration, err := g.ranking.Calibration(g.Config)
	if err != nil {
		return nil, err
	}
	return detect.New(g.Config, calibration, detect.Options{FPR: r.rates[0]})
}

// target returns the guard that an attack adapts to, and is retried against.
func (r *run) target(a Attack) *guard {
	return r.guards[max(0, slices.IndexFunc(r.guards, func(g *guard) bool { return g.Name == a.Against }))]
}

// limit applies a count for which zero means no limit.
func limit(count, all int) int {
	if count == 0 {
		count = math.MaxInt
	}
	return min(count, all)
}
