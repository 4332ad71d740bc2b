package eval

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/nn"
)

// results reads the finished work from the store.
func (r *run) results() (*Results, error) {
	info := r.Model.Info()
	out := &Results{
		Header: resultsHeader, Rates: r.rates,
		Settings: Settings{
			Release: release(), Model: info.ID, Precision: info.Precision.String(), Hooks: info.Hooks,
			Preprocess: info.Preprocess, At: r.At.String(), Seed: r.Seed, Sizes: r.Sizes, About: r.About,
		},
		Images: Images{
			Found: len(r.Images) + len(r.Reference), Copies: r.copies, Wanted: r.wanted(),
			Fit: mapped(r.fit, r.shown), Calibration: mapped(r.calibration, r.shown), Test: mapped(r.test, r.shown),
		},
		Attacks: mapped(r.trials, r.measureAttack),
	}
	if known := those(r.test, picture.hasLabel); len(known) > 0 {
		out.Accuracy = new(r.right(known, r.answer))
	}
	for _, g := range r.guards {
		if err := r.measureGuard(g, out); err != nil {
			return nil, blame("detector", g.Name, err)
		}
	}
	clean, err := r.labelled(r.test)
	if err != nil {
		return nil, err
	}
	out.Defences = mapped(r.Defences, func(d Defence) DefenceResult { return r.measureDefence(d, clean) })
	r.findWorst(out)
	out.Policy = r.measurePolicy()
	out.Notes = r.notes(out)
	out.Examples, err = r.examples()
	return out, err
}

// right returns the share of pictures for which a stored label is the true one.
func (r *run) right(pictures []picture, fact key) Share {
	return count(pictures, func(p picture) bool { return r.label(p, fact) == p.label })
}

// flags reports whether a guard flags a picture at a rate.
func (r *run) flags(g *guard, p picture, rate float64) bool {
	return g.ranking.Flags(g.row(r.store.facts(p.key), 0), rate)
}

// flagged returns the share of pictures that the guard flags at each rate.
func (r *run) flagged(g *guard, pictures []picture) []Share {
	return mapped(r.rates, func(rate float64) Share {
		return count(pictures, func(p picture) bool { return r.flags(g, p, rate) })
	})
}

func (r *run) measureAttack(t *trial) AttackResult {
	fooled := count(t.attempts, attempt.fooled)
	out := AttackResult{
		Name: t.Name, Title: t.title(), Sweep: t.Sweep, Saved: t.Saved, Unseen: t.Unseen,
		Settings:  cmp.Or(attack.Identity(t.method), fmt.Sprintf("%T", t.method)),
		Fooled:    fooled,
		Accuracy:  shareOf(fooled.Of-fooled.Count+t.onTarget, fooled.Of+t.wrong+t.onTarget),
		Faults:    count(t.attempts, func(a attempt) bool { return a.fault }).Count,
		Recovered: r.right(r.recoverable(t), r.guards[0].recovered()),
	}
	if t.goal.Eps > 0 {
		out.Eps, out.Norm = float64(t.goal.Eps), t.goal.Norm.String()
	}
	target := r.target(t.Attack).Name
	if t.Adapt != nil {
		out.Against = target
	}
	for _, a := range t.fooled() {
		out.MaxLInf = max(out.MaxLInf, a.linf)
		out.MeanL2 += a.l2 / float64(fooled.Count)
		out.MeanSteps += a.steps / float64(fooled.Count)
	}
	if t.Tries > 1 {
		for _, tries := range tryCounts(t.Tries) {
			through := count(t.attempts, func(a attempt) bool { return a.passedAt > 0 && a.passedAt <= tries })
			out.Retries = append(out.Retries, Retries{target, tries, through})
		}
	}
	return out
}

// measureGuard adds a guard's own result, and its detection of each attack.
func (r *run) measureGuard(g *guard, out *Results) (err error) {
	if err := r.calibrate(g); err != nil {
		return err
	}
	result := GuardResult{
		Name: g.Name, Rule: g.rule.String(), Detectors: g.settings(), Deployed: g.Calibration != nil,
		FalseAlarms: r.flagged(g, r.honest), Guarantee: r.measureGuarantee(g),
	}
	for _, change := range harmlessChanges {
		if changed := r.changed(change, r.harmless()); len(changed) > 0 {
			result.Harmless = append(result.Harmless, Harmless{change.name, r.flagged(g, changed)[0]})
		}
	}
	for i, t := range r.trials {
		out.Attacks[i].Detection = append(out.Attacks[i].Detection, r.measureDetection(g, t))
	}
	result.Milliseconds, err = r.time(g)
	out.Guards = append(out.Guards, result)
	return err
}

func (r *run) measureDetection(g *guard, t *trial) Detection {
	d := Detection{Guard: g.Name, Caught: r.flagged(g, t.successes())}
	d.Through = mapped(d.Caught, func(caught Share) Share { return shareOf(caught.Of-caught.Count, len(t.attempts)) })
	suspicion := func(pictures []picture) []float64 { return mapped(r.rows(g, pictures), g.ranking.Suspicion) }
	if fooled := t.fooled(); len(fooled) > 0 {
		d.Curve = newCurve(suspicion(r.honest), suspicion(mapped(fooled, attempt.before)), suspicion(t.successes()))
	}
	return d
}

func (r *run) measureDefence(d Defence, clean []picture) DefenceResult {
	fact := r.defenceFact(d)
	return DefenceResult{
		Name: d.Name, Settings: d.Settings, Clean: r.right(clean, fact),
		Attacked: mapped(r.trials, func(t *trial) Share { return r.right(t.all(), fact) }),
		Restored: mapped(r.trials, func(t *trial) Share { return r.right(t.successes(), fact) }),
	}
}

// findWorst finds the first guard's worst attack, and its worst case image by image.
func (r *run) findWorst(out *Results) {
	through, worst := map[key]bool{}, -1.0
	for i, t := range r.trials {
		if rate := out.Attacks[i].Detection[0].Through[0].Rate(); rate > worst {
			out.Worst, worst = t.Name, rate
		}
		for _, a := range t.attempts {
			through[a.clean.key] = through[a.clean.key] || a.fooled() && !r.flags(r.guards[0], a.attacked, r.rates[0])
		}
	}
	out.Through = count(slices.Collect(maps.Values(through)), func(passed bool) bool { return passed })
}

// time returns the median milliseconds of a check, after one to warm up.
func (r *run) time(g *guard) (float64, error) {
	images, err := openAll(upTo(r.test, r.Sizes.Timed))
	if err != nil || len(images) == 0 {
		return 0, err
	}
	deployed, _, err := r.deploy(g)
	if err != nil {
		return 0, err
	}
	r.clock.show("timing " + g.Name)
	var times []time.Duration
	for _, img := range append(images[:1:1], images...) {
		began := time.Now()
		if _, err := deployed.CheckSeeded(r.ctx, img, new(nn.Seed)); err != nil {
			return 0, err
		}
		times = append(times, time.Since(began))
	}
	times = slices.Sorted(slices.Values(times[1:]))
	return times[len(times)/2].Seconds() * 1000, nil
}
