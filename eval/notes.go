package eval

import (
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
)

// fewSuccesses is the count below which a rate of detection says little: its interval is wider than ±18 points.
const fewSuccesses = 30

// notes lists what could mislead a reader of the results.
func (r *run) notes(out *Results) []string {
	notes := []string{}
	note := func(when bool, format string, args ...any) {
		if when {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	need := detect.MinImages(detect.DefaultFPR)
	note(r.guards[0].Calibration != nil,
		"The guard was measured as it stands. If any test image went into its calibration, it looks better here than it is.")
	note(out.Guards[0].Guarantee != nil,
		"%s guards against one square patch, and isn't meant to catch a change to the whole image.", r.guards[0].Name)
	note(r.gate != nil && len(r.gate.Labels()) > 1,
		"An attack that ignores the guard aims for any wrong class, which may be another blocked one. "+
			"A better aimed one would get in more often.")
	note(!slices.Contains(r.rates, detect.DefaultFPR),
		"Figures are at %s false alarms, not 1%%: a 1%% threshold needs %d calibration images, "+
			"apart from those that test it, and this run had %d.",
		percent(r.rates[0]), need, r.thresholdImages(r.Guards...))
	note(len(r.fit) > 0 && len(r.fit) < detect.MinFitImages,
		"Detectors that learn had %d images to learn from. With %d or more they would do better.",
		len(r.fit), detect.MinFitImages)
	unlabelled := count(r.test, func(p picture) bool { return p.label < 0 })
	note(unlabelled.Count > 0, "%d of the %d test images have no true label, so the model's own answer stands for it.",
		unlabelled.Count, unlabelled.Of)
	note(r.copies > 0, "Copies of another image, left out so that the sets don't overlap: %d.", r.copies)
	note(r.At == attack.AtInput,
		"Attacks changed the resized image that the model sees. An attacker who can only send a file leaves other traces.")
	note(!slices.ContainsFunc(out.Attacks, func(a AttackResult) bool { return a.Against == r.guards[0].Name && a.Fooled.Of > 0 }),
		"No attack here knows the detector %s. One that does gets through far more often, so these figures flatter it.", r.guards[0].Name)
	for i, g := range out.Guards {
		alarms := g.FalseAlarms[0]
		note(alarms.Low > r.rates[0],
			"%s flags %d of %d clean test images, more than its %s. "+
				"A threshold from %d images is uncertain, and holds only for images like them.",
			g.Name, alarms.Count, alarms.Of, percent(r.rates[0]), r.thresholdImages(r.Guards[i]))
	}
	few := count(out.Attacks, func(a AttackResult) bool { return a.Fooled.Count < fewSuccesses })
	note(few.Count > 0,
		"%d of the %d attacks fooled the model fewer than %d times, so their rates of detection are rough: see the intervals.",
		few.Count, few.Of, fewSuccesses)
	for i, a := range out.Attacks {
		note(a.Faults > 0,
			"%s had no usable gradient on %d of %d images. That is a fault of the attack, and no sign of a robust model.",
			a.Title, a.Faults, a.Fooled.Of)
		if _, blind := r.trials[i].Method.(attack.Square); blind {
			note(r.beatsGradients(out, a),
				"%s, which uses no gradient, beat every iterated gradient attack of its budget. "+
					"The gradients may be masked, and those attacks too weak.", a.Title)
		}
	}
	return notes
}

// beatsGradients reports whether an attack fools the model more often than PGD and APGD at the same budget, if any were run.
func (r *run) beatsGradients(out *Results, blind AttackResult) (beats bool) {
	for i, a := range out.Attacks {
		pgd, isPGD := r.trials[i].Method.(attack.PGD)
		_, isAPGD := r.trials[i].Method.(attack.APGD)
		if (isAPGD || isPGD && pgd.Steps > 1) && a.Eps == blind.Eps && a.Norm == blind.Norm {
			if beats = blind.Fooled.Rate() > a.Fooled.Rate(); !beats {
				break
			}
		}
	}
	return beats
}
