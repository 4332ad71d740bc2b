package eval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/nn"
)

// A trial is one attack on the first images of a set.
type trial struct {
	Attack
	method attack.Attack
	goal   attack.Goal
	// id covers all that the attack's images depend on, but for the model, the seed and the clean image.
	id key
	// These count the images that were left alone: the model gets them wrong anyway, or they are of the class that is aimed for.
	wrong, onTarget int
	attempts        []attempt
}

func newTrial(a Attack, method attack.Attack) *trial {
	return &trial{Attack: a, method: method, goal: attack.GoalOf(method), id: described(attack.Identity(method), a.Name)}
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

func (a attempt) fooled() bool    { return a.answer != a.clean.label }
func (a attempt) before() picture { return a.clean }
func (a attempt) after() picture  { return a.attacked }

func (a Attack) title() string { return cmp.Or(a.Title, a.Name) }

// fooled returns the attempts that the model gets wrong, and successes their images.
func (t *trial) fooled() []attempt    { return those(t.attempts, attempt.fooled) }
func (t *trial) successes() []picture { return mapped(t.fooled(), attempt.after) }

// all returns every attacked image.
func (t *trial) all() []picture { return mapped(t.attempts, attempt.after) }

// String returns the settings and counts of an attack that doesn't adapt, for those of a guard that learns from it. It is
// empty for an attack that can't be described.
func (a Attack) String() string {
	identity := attack.Identity(a.Method)
	if identity == "" {
		return ""
	}
	return fmt.Sprintf("%s (images %d, successes %d)", identity, a.Images, a.Successes)
}

// try makes an attack's images, and has the guards and defences judge them.
func (r *run) try(a Attack) (*trial, error) {
	t, err := r.startTrial(a)
	if err != nil {
		return nil, err
	}
	if err := r.attack(t, attacking(a), r.shard.of(first(r.victims, a.Images)), r.shard.part(a.Successes)); err != nil {
		return nil, err
	}
	r.clock.expect(attacking(a), 0)
	if err := r.judge(checking(a.Name), t.successes(), r.guards, nil); err != nil {
		return nil, err
	}
	if err := r.judge(aside("defending against "+a.Name), t.all(), nil, r.Defences); err != nil {
		return nil, err
	}
	if err := r.recoverLabels(t); err != nil {
		return nil, err
	}
	return t, r.retry(t)
}

func (r *run) startTrial(a Attack) (*trial, error) {
	if a.Adapt == nil {
		return newTrial(a, a.Method), nil
	}
	deployed, verdicts, err := r.deploy(r.target(a))
	if err != nil {
		return nil, err
	}
	method, err := a.Adapt(deployed)
	if err != nil {
		return nil, err
	}
	t := newTrial(a, method)
	t.id = keyOf(t.id, verdicts)
	return t, nil
}

// attack fills in a trial from the images in their order, until it has enough successes, if that isn't zero. Each round takes
// no more images than could be needed, so the outcome doesn't depend on the number of cores.
func (r *run) attack(t *trial, kind string, images []picture, successes int) error {
	want := len(first(images, successes))
	for len(images) > 0 && len(t.fooled()) < want {
		got := len(t.fooled())
		n := min(want-got, len(images))
		r.clock.expect(kind, min(len(images), n*(len(t.attempts)+1)/(got+1))) // at the rate of success so far
		round, err := r.labelled(images[:n])
		if err != nil {
			return err
		}
		images = images[n:]
		right := those(round, func(p picture) bool { return r.label(p, r.answer) == p.label })
		victims := those(right, func(p picture) bool { return !t.goal.Targeted || p.label != t.goal.Target })
		t.wrong += n - len(right)
		t.onTarget += len(right) - len(victims)
		attempts := make([]attempt, len(victims))
		err = r.each(stage{kind, "attacking with " + t.Name}, victims, func(tape *nn.Tape, i int) (worked bool, err error) {
			attempts[i], worked, err = r.attempt(tape, t, victims[i])
			return worked, err
		})
		if err != nil {
			return err
		}
		t.attempts = append(t.attempts, attempts...)
	}
	return nil
}

func (r *run) attempt(tape *nn.Tape, t *trial, clean picture) (a attempt, worked bool, err error) {
	subject := keyOf("attack", r.model, r.Seed, r.At, t.id, clean.key, clean.label)
	if err := r.store.load(subject); err != nil {
		return a, false, err
	}
	worked = !r.store.facts(subject).has("linf") || r.store.image(subject) == nil
	if worked {
		// The guards' draws come from another seed, which the attack never sees.
		tape.Seed(nn.SeedFor(r.Seed, "attack "+string(clean.key)))
		err = r.perturb(tape, t.method, clean, subject)
	}
	known := r.store.facts(subject)
	return attempt{
		clean: clean, attacked: picture{subject, clean.path, clean.area, clean.label, r.store.image(subject)},
		answer: int(known[r.answer]), linf: known["linf"], l2: known["l2"], steps: known["steps"], fault: known["fault"] != 0,
	}, worked, err
}

func (r *run) perturb(t *nn.Tape, method attack.Attack, clean picture, subject key) error {
	img, err := clean.open()
	if err != nil {
		return err
	}
	result, err := attack.Run(t, method, r.Model, img, clean.label, r.At)
	news := facts{r.answer: float64(result.AdversarialLabel),
		"linf": result.LInf, "l2": result.L2, "steps": float64(result.Steps)}
	switch {
	case errors.Is(err, attack.ErrBadGradient):
		news[r.answer], news["fault"] = float64(clean.label), 1
	case err != nil:
		return err
	default:
		img = result.Image
	}
	if err := r.store.addImage(subject, img); err != nil {
		return err
	}
	return r.store.add(subject, news)
}

// recoverable returns the successes for which the first guard is asked to offer a label.
func (r *run) recoverable(t *trial) []picture {
	if !r.guards[0].recovers {
		return nil
	}
	return upTo(t.successes(), r.Sizes.Recovered)
}

func (r *run) recoverLabels(t *trial) error {
	g, pictures := r.guards[0], r.recoverable(t)
	if err := r.learnFor(g, pictures, g.recovered()); err != nil {
		return err
	}
	return r.examine(aside("recovering from "+t.Name), pictures, func(e *examination, _ int) { e.recover(g) })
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
	return r.examine(aside("sending "+t.Name+" again"), t.all(), func(e *examination, i int) {
		a := &t.attempts[i]
		for draw := 0; e.err == nil && a.fooled() && a.passedAt == 0 && draw < t.Tries; draw++ {
			e.forget()
			e.score(g, draw)
			if !g.ranking.Flags(g.row(e.known, draw), r.rates[0]) {
				a.passedAt = draw + 1
			}
		}
	})
}

// tryCounts lists the numbers of tries to report, up to the most that were made.
func tryCounts(most int) []int {
	return append(slices.DeleteFunc([]int{1, 10, 100}, func(n int) bool { return n >= most }), most)
}
