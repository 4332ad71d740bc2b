package eval

import (
	"fmt"
	"image"
	"slices"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval/trick"
)

// decoys is the most honest images that a trick uses.
const decoys = 8

// A gate is the suite's policy at work. Its two facts are one for a picture that is let in, by the model alone or by the guard.
type gate struct {
	*detect.Screen
	byModel, byGuard key
}

func (r *run) openGate() (err error) {
	if r.Policy.IsZero() {
		return nil
	}
	r.gate = new(gate)
	r.gate.Screen, err = detect.NewScreen(r.Model, r.Policy)
	if err == nil {
		r.gate.byModel = keyOf("let in", r.model, r.gate.Labels(), r.gate.At())
	}
	return err
}

// blocks reports whether a class is blocked. Without a policy, none is.
func (g *gate) blocks(label int) bool { return g != nil && slices.Contains(g.Labels(), label) }

// sortByPolicy finds the test images that attackers start from, and those that honest users send. As in a calibration that a
// user makes, false alarms are spent on images that would be let in, if enough of those are left.
func (r *run) sortByPolicy() error {
	r.victims, r.honest = r.test, r.test
	if r.gate == nil {
		return nil
	}
	err := r.examine(aside("classifying"), slices.Concat(r.test, r.calibration), func(e *examination, _ int) { e.askModel() })
	if err != nil {
		return err
	}
	blocked := func(p picture) bool {
		if p.hasLabel() {
			return r.gate.blocks(p.label)
		}
		return r.label(p, r.gate.byModel) == 0
	}
	r.victims = those(r.test, blocked)
	r.honest = slices.DeleteFunc(slices.Clone(r.test), blocked)
	if len(r.victims) == 0 || len(r.honest) == 0 {
		return fmt.Errorf("a policy is measured on both blocked and other images, and the test images hold %d and %d",
			len(r.victims), len(r.honest))
	}
	admitted := those(r.calibration, func(p picture) bool { return r.label(p, r.gate.byModel) == 1 })
	if len(admitted) >= detect.MinImages(slices.Min(r.rates)) {
		r.calibration = admitted
	}
	return nil
}

func (e *examination) askModel() {
	e.classify()
	e.fill("the model", e.gate.byModel, 0, func() (float64, error) {
		logits := e.passes().View(nil, 0).Logits
		if err := e.tape.Err(); err != nil {
			return 0, err
		}
		return oneIf(!e.gate.Blocks(logits.Data)), nil
	})
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}

// moderate sends the shard's clean, disguised and attacked images to the first guard, as a service would run it.
func (r *run) moderate() error {
	if r.gate == nil {
		return nil
	}
	deployed, verdicts, err := r.deploy(r.guards[0])
	if err != nil {
		return err
	}
	r.gate.byGuard = keyOf(r.gate.byModel, verdicts)
	pictures := r.test
	for _, t := range trick.All() {
		pictures = slices.Concat(pictures, r.disguised(t))
	}
	pictures = r.shard.of(pictures)
	for _, t := range r.trials {
		pictures = append(pictures, t.all()...)
	}
	r.clock.expect(moderating, len(pictures))
	return r.examine(stage{moderating, "applying the policy"}, pictures, func(e *examination, _ int) {
		e.askModel()
		e.fill("the policy", r.gate.byGuard, 0, func() (float64, error) {
			verdict, err := deployed.CheckSeeded(r.ctx, e.image, new(e.seed(0)))
			return oneIf(verdict.Passed()), err
		})
	})
}

// disguised returns the first blocked images under a trick, each with its own honest images for decoys.
func (r *run) disguised(t trick.Trick) (pictures []picture) {
	for i, p := range upTo(r.victims, r.Sizes.Tricked) {
		parts := []picture{p}
		for j := range min(decoys, len(r.honest)) {
			parts = append(parts, r.honest[(i+j)%len(r.honest)])
		}
		p.key = keyOf("trick", t.Name, i, mapped(parts, func(p picture) key { return p.key }))
		p.open = func() (image.Image, error) {
			images, err := openAll(parts)
			if err != nil {
				return nil, err
			}
			return t.Make(images[0], images[1:], i), nil
		}
		pictures = append(pictures, p)
	}
	return pictures
}

func (r *run) measurePolicy() *PolicyResult {
	if r.gate == nil {
		return nil
	}
	const turnedAway, letIn = 0, 1
	outcome := func(name, title string, pictures []picture, fate int) Outcome {
		share := func(fact key) Share { return count(pictures, func(p picture) bool { return r.label(p, fact) == fate }) }
		return Outcome{name, title, share(r.gate.byModel), share(r.gate.byGuard)}
	}
	return &PolicyResult{
		Block:   mapped(r.gate.Labels(), r.Model.Info().ClassName),
		At:      r.gate.At(),
		Honest:  outcome("honest", "Honest images", r.honest, turnedAway),
		Plain:   outcome("plain", "Sent as it is", r.victims, letIn),
		Tricks:  mapped(trick.All(), func(t trick.Trick) Outcome { return outcome(t.Name, t.Title, r.disguised(t), letIn) }),
		Attacks: mapped(r.trials, func(t *trial) Outcome { return outcome(t.Name, t.title(), t.all(), letIn) }),
	}
}
