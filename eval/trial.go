package eval

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/nn"
)

// A trial is one attack on the first images of a set.
type trial struct {
	Attack
	goal attack.Goal
	// settings is all that the attack's images depend on, but for the model, the seed and the clean image.
	settings string
	// wrong counts the images that the model got wrong with no attack, and so were left alone.
	wrong    int
	attempts []attempt
}

// An attempt is one attacked image.
type attempt struct {
	clean, attacked picture
	answer          int
	linf, l2, steps float64
	// fault means that the attack had no usable gradient, and left the image as it was.
	fault bool
	// passedAt is the first try, from 1, at which the target guard let a successful attack pass, or zero if none did.
	passedAt int
}

func (a attempt) fooled() bool { return a.answer != a.clean.label }

// successes returns the attacked images that the model gets wrong.
func (t *trial) successes() []picture {
	return t.pictures(attempt.fooled, func(a attempt) picture { return a.attacked })
}

// originals returns the clean images behind the successes.
func (t *trial) originals() []picture {
	return t.pictures(attempt.fooled, func(a attempt) picture { return a.clean })
}

// all returns every attacked image.
func (t *trial) all() []picture {
	return t.pictures(func(attempt) bool { return true }, func(a attempt) picture { return a.attacked })
}

func (t *trial) pictures(keep func(attempt) bool, pick func(attempt) picture) (pictures []picture) {
	for _, a := range t.attempts {
		if keep(a) {
			pictures = append(pictures, pick(a))
		}
	}
	return pictures
}

func settingsOfAttack(a Attack, method attack.Attack) string {
	return strings.TrimSpace(describe(reflect.ValueOf(method)) + " " + a.Settings)
}

// String returns the settings and counts of an attack that doesn't adapt, for those of a guard that learns from it.
func (a Attack) String() string {
	return fmt.Sprintf("%s (images %d, successes %d)", settingsOfAttack(a, a.Method), a.Images, a.Successes)
}

// try makes an attack's images, and has the guards and defences judge them.
func (r *run) try(a Attack) (*trial, error) {
	t := &trial{Attack: a}
	method, err := r.method(t)
	if err != nil {
		return nil, err
	}
	successes := (a.Successes + r.shard.count - 1) / r.shard.count
	if err := r.attack(t, method, attacking(a), r.shard.of(r.test[:limit(a.Images, len(r.test))]), successes); err != nil {
		return nil, err
	}
	r.clock.expect(attacking(a), 0)
	if err := r.judge("checking "+a.Name, t.successes(), r.guards, nil); err != nil {
		return nil, err
	}
	if err := r.recoverLabels(t); err != nil {
		return nil, err
	}
	if len(r.Defences) > 0 {
		if err := r.judgeAs("", "defending against "+a.Name, t.all(), nil, r.Defences); err != nil {
			return nil, err
		}
	}
	return t, r.retry(t)
}

// recoverLabels has the first guard offer a label for the first successes.
func (r *run) recoverLabels(t *trial) error {
	g, pictures := r.guards[0], r.recoverable(t)
	for _, p := range pictures {
		known, err := r.store.facts(p.key)
		if _, done := known[g.recovered()]; err == nil && !done {
			err = r.learn(g)
		}
		if err != nil {
			return err
		}
	}
	return r.each("", "recovering from "+t.Name, pictures, func(tape *nn.Tape, i int) (bool, error) {
		e, err := r.examine(tape, pictures[i])
		if err == nil {
			err = e.recover(g)
		}
		if err != nil {
			return false, err
		}
		return e.save()
	})
}

func (r *run) recoverable(t *trial) []picture {
	successes := t.successes()
	if !r.guards[0].recovers {
		return nil
	}
	return successes[:min(r.Sizes.Recovered, len(successes))]
}

// method returns a trial's attack, and notes its settings.
func (r *run) method(t *trial) (attack.Attack, error) {
	if t.Adapt == nil {
		t.settings = settingsOfAttack(t.Attack, t.Method)
		return t.Method, nil
	}
	g := r.target(t.Attack)
	deployed, err := r.deploy(g)
	if err != nil {
		return nil, err
	}
	method, err := t.Adapt(deployed)
	if err != nil {
		return nil, err
	}
	var stored strings.Builder
	if err := deployed.Calibration().Write(&stored); err != nil {
		return nil, err
	}
	guarded := keyOf(g.columns, r.rates[0], stored.String())
	t.settings = settingsOfAttack(t.Attack, method) + " against the calibrated guard " + string(guarded)
	return method, nil
}

// attack fills in a trial from the images in their order, until it has enough successes, if that isn't zero. Each round takes
// no more images than could be needed, so the outcome doesn't depend on the number of cores.
func (r *run) attack(t *trial, method attack.Attack, kind string, images []picture, successes int) error {
	t.goal = attack.GoalOf(method)
	for want := limit(successes, len(images)); len(images) > 0 && len(t.successes()) < want; {
		got := len(t.successes())
		n := min(want-got, len(images))
		r.clock.expect(kind, min(len(images), n*(len(t.attempts)+1)/(got+1))) // at the rate of success so far
		round, err := r.labelled(images[:n])
		if err != nil {
			return err
		}
		answers, err := r.labels(round, r.answer)
		if err != nil {
			return err
		}
		var right []picture
		for i, p := range round {
			if answers[i] == p.label {
				right = append(right, p)
			}
		}
		attempts := make([]attempt, len(right))
		if err := r.each(kind, "attacking with "+t.Name, right, func(tape *nn.Tape, i int) (worked bool, err error) {
			attempts[i], worked, err = r.attempt(tape, t, method, right[i])
			return worked, err
		}); err != nil {
			return err
		}
		images, t.wrong, t.attempts = images[n:], t.wrong+n-len(right), append(t.attempts, attempts...)
	}
	return nil
}

func (r *run) attempt(tape *nn.Tape, t *trial, method attack.Attack, clean picture) (a attempt, worked bool, err error) {
	subject := keyOf("attack", r.model, r.Seed, r.At, t.settings, clean.key, clean.label)
	known, err := r.store.facts(subject)
	if err != nil {
		return a, false, err
	}
	if _, done := known["linf"]; !done || r.store.image(subject) == nil {
		// The guards' draws come from another seed, which the attack never sees.
		tape.Seed(nn.SeedFor(r.Seed, "attack "+string(clean.key)))
		if known, err = r.perturb(tape, method, clean, subject); err != nil {
			return a, false, err
		}
		worked = true
	}
	return attempt{
		clean: clean, attacked: picture{subject, clean.path, clean.label, r.store.image(subject)},
		answer: int(known[r.answer]), linf: known["linf"], l2: known["l2"], steps: known["steps"], fault: known["fault"] != 0,
	}, worked, nil
}

func (r *run) perturb(t *nn.Tape, method attack.Attack, clean picture, subject key) (facts, error) {
	img, err := clean.open()
	if err != nil {
		return nil, err
	}
	result, err := attack.Run(t, method, r.Model, img, clean.label, r.At)
	news := facts{r.answer: float64(result.AdversarialLabel), "linf": result.LInf, "l2": result.L2, "steps": float64(result.Steps)}
	switch {
	case errors.Is(err, attack.ErrBadGradient):
		news[r.answer], news["fault"] = float64(clean.label), 1
	case err != nil:
		return nil, err
	default:
		img = result.Image
	}
	if err := r.store.addImage(subject, img); err != nil {
		return nil, err
	}
	return news, r.store.add(subject, news)
}

// retry sends each success to the target guard again and again, until it passes or the tries run out.
func (r *run) retry(t *trial) error {
	if t.Tries < 2 {
		return nil
	}
	g := r.target(t.Attack)
	if err := errors.Join(r.learn(g), r.calibrate(g)); err != nil {
		return err
	}
	return r.each("", "sending "+t.Name+" again", t.all(), func(tape *nn.Tape, i int) (bool, error) {
		a := &t.attempts[i]
		e, err := r.examine(tape, a.attacked)
		for draw := 0; err == nil && a.fooled() && a.passedAt == 0 && draw < t.Tries; draw++ {
			e.forget()
			if err = e.score(g, draw); err == nil && !g.ranking.Flags(g.row(e.known, draw), r.rates[0]) {
				a.passedAt = draw + 1
			}
		}
		if err != nil {
			return false, err
		}
		return e.save()
	})
}

// tryCounts lists the numbers of tries to report, up to the most that were made.
func tryCounts(most int) []int {
	return append(slices.DeleteFunc([]int{1, 10, 100}, func(n int) bool { return n >= most }), most)
}
