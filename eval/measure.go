package eval

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vitshield/vitshield/nn"
)

// results reads the finished work from the store.
func (r *run) results() (*Results, error) {
	info := r.Model.Info()
	out := &Results{
		Header: resultsHeader, Rates: r.rates,
		Settings: Settings{release(), info.ID, info.Precision.String(), info.Hooks, info.Preprocess, r.At.String(), r.Seed, r.Sizes, r.About},
		Images:   Images{len(r.Images) + len(r.Reference), r.copies, paths(r.fit), paths(r.calibration), paths(r.test)},
	}
	known := slices.DeleteFunc(slices.Clone(r.test), func(p picture) bool { return p.label < 0 })
	if len(known) > 0 {
		accuracy, err := r.right(known, r.answer)
		if err != nil {
			return nil, err
		}
		out.Accuracy = &accuracy
	}
	for _, t := range r.trials {
		result, err := r.measureAttack(t)
		if err != nil {
			return nil, err
		}
		out.Attacks = append(out.Attacks, result)
	}
	for _, g := range r.guards {
		if err := r.measureGuard(g, out); err != nil {
			return nil, fmt.Errorf("detector %s: %w", g.Name, err)
		}
	}
	for _, d := range r.Defences {
		result, err := r.measureDefence(d)
		if err != nil {
			return nil, err
		}
		out.Defences = append(out.Defences, result)
	}
	if err := r.summarise(out); err != nil {
		return nil, err
	}
	out.Notes = r.notes(out)
	return out, nil
}

func paths(pictures []picture) []string {
	list := make([]string, len(pictures))
	for i, p := range pictures {
		list[i] = p.path
	}
	return list
}

func count[T any](items []T, is func(T) bool) Share {
	n := 0
	for _, item := range items {
		if is(item) {
			n++
		}
	}
	return shareOf(n, len(items))
}

// right returns the share of pictures for which a stored label is the true one.
func (r *run) right(pictures []picture, fact key) (Share, error) {
	labels, err := r.labels(pictures, fact)
	n := 0
	for i, label := range labels {
		if label == pictures[i].label {
			n++
		}
	}
	return shareOf(n, len(pictures)), err
}

// flagged returns the share of rows that the guard flags at each rate.
func (r *run) flagged(g *guard, rows [][]float32) (shares []Share) {
	for _, rate := range r.rates {
		shares = append(shares, count(rows, func(row []float32) bool { return g.ranking.Flags(row, rate) }))
	}
	return shares
}

func (r *run) measureAttack(t *trial) (_ AttackResult, err error) {
	fooled := count(t.attempts, attempt.fooled)
	out := AttackResult{
		Name: t.Name, Settings: t.settings, Sweep: t.Sweep, Fooled: fooled, Accuracy: shareOf(fooled.Of-fooled.Count, fooled.Of+t.wrong),
		Faults: count(t.attempts, func(a attempt) bool { return a.fault }).Count,
	}
	if t.goal.Eps > 0 {
		out.Eps, out.Norm = float64(t.goal.Eps), t.goal.Norm.String()
	}
	if t.Adapt != nil {
		out.Against = r.target(t.Attack).Name
	}
	for _, a := range t.attempts {
		if n := float64(fooled.Count); a.fooled() {
			out.MaxLInf, out.MeanL2, out.MeanSteps = max(out.MaxLInf, a.linf), out.MeanL2+a.l2/n, out.MeanSteps+a.steps/n
		}
	}
	if t.Tries > 1 {
		for _, tries := range tryCounts(t.Tries) {
			through := count(t.attempts, func(a attempt) bool { return a.passedAt > 0 && a.passedAt <= tries })
			out.Retries = append(out.Retries, Retries{r.target(t.Attack).Name, tries, through})
		}
	}
	out.Recovered, err = r.right(r.recoverable(t), r.guards[0].recovered())
	return out, err
}

// measureGuard adds a guard's own result, and its detection of each attack.
func (r *run) measureGuard(g *guard, out *Results) error {
	if err := r.calibrate(g); err != nil {
		return err
	}
	clean, err := r.rows(g, r.test)
	if err != nil {
		return err
	}
	result := GuardResult{Name: g.Name, Rule: g.rule.String(), FalseAlarms: r.flagged(g, clean), Detectors: g.settings()}
	for _, change := range harmlessChanges {
		rows, err := r.rows(g, r.changed(change, r.harmless()))
		if err != nil {
			return err
		}
		if len(rows) > 0 {
			result.Harmless = append(result.Harmless, Harmless{change.name, r.flagged(g, rows)[0]})
		}
	}
	for i, t := range r.trials {
		d, err := r.measureDetection(g, t, clean)
		if err != nil {
			return err
		}
		out.Attacks[i].Detection = append(out.Attacks[i].Detection, d)
	}
	result.Milliseconds, err = r.time(g)
	out.Guards = append(out.Guards, result)
	return err
}

func (r *run) measureDetection(g *guard, t *trial, clean [][]float32) (Detection, error) {
	attacked, err := r.rows(g, t.successes())
	if err != nil {
		return Detection{}, err
	}
	originals, err := r.rows(g, t.originals())
	if err != nil {
		return Detection{}, err
	}
	d := Detection{Guard: g.Name, Caught: r.flagged(g, attacked)}
	for _, caught := range d.Caught {
		d.Through = append(d.Through, shareOf(caught.Of-caught.Count, len(t.attempts)))
	}
	suspicion := func(rows [][]float32) (values []float64) {
		for _, row := range rows {
			values = append(values, g.ranking.Suspicion(row))
		}
		return values
	}
	if len(attacked) > 0 {
		d.Curve = newCurve(suspicion(clean), suspicion(originals), suspicion(attacked))
	}
	return d, nil
}

func (r *run) measureDefence(d Defence) (out DefenceResult, err error) {
	out = DefenceResult{Name: d.Name, Settings: d.Settings}
	clean, err := r.labelled(r.test)
	if err != nil {
		return out, err
	}
	if out.Clean, err = r.right(clean, r.defenceFact(d)); err != nil {
		return out, err
	}
	for _, t := range r.trials {
		attacked, err := r.right(t.all(), r.defenceFact(d))
		if err != nil {
			return out, err
		}
		restored, err := r.right(t.successes(), r.defenceFact(d))
		if err != nil {
			return out, err
		}
		out.Attacked, out.Restored = append(out.Attacked, attacked), append(out.Restored, restored)
	}
	return out, nil
}

// summarise finds the first guard's worst case, image by image, and picks the examples.
func (r *run) summarise(out *Results) error {
	g, through, worst := r.guards[0], map[key]bool{}, -1.0
	for i, t := range r.trials {
		if rate := out.Attacks[i].Detection[0].Through[0].Rate(); rate > worst {
			out.Worst, worst = t.Name, rate
		}
		for _, a := range t.attempts {
			if !through[a.clean.key] {
				through[a.clean.key] = false
			}
		}
		rows, err := r.rows(g, t.successes())
		if err != nil {
			return err
		}
		fooled := slices.DeleteFunc(slices.Clone(t.attempts), func(a attempt) bool { return !a.fooled() })
		for j, a := range fooled {
			flagged := g.ranking.Flags(rows[j], r.rates[0])
			through[a.clean.key] = through[a.clean.key] || !flagged
			// The choice moves on with each attack, so that the examples differ, and owes nothing to the verdict.
			if j == i%len(fooled) {
				example, err := r.example(t.Name, a, flagged)
				if err != nil {
					return err
				}
				out.Examples = append(out.Examples, example)
			}
		}
	}
	out.Through = count(slices.Collect(maps.Values(through)), func(passed bool) bool { return passed })
	return nil
}

// time returns the median milliseconds of a check, after one to warm up.
func (r *run) time(g *guard) (float64, error) {
	images, err := openAll(r.test[:min(r.Sizes.Timed, len(r.test))])
	if err != nil || len(images) == 0 {
		return 0, err
	}
	deployed, err := r.deploy(g)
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
