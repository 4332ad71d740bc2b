package report

import (
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/eval"
)

// A Conclusion is what a reader who knows nothing of attacks should take from the results.
type Conclusion struct {
	Sentences []string `json:"sentences"` // three
	Next      []string `json:"next"`      // what to do, the most pressing first
}

// Conclude puts the results for the first detector into words.
func Conclude(r *eval.Results) Conclusion {
	if r.Policy != nil {
		return Conclusion{[]string{blockedSentence(r), attacksSentence(r), honestSentence(r.Policy)}, nextSteps(r)}
	}
	alarms := fmt.Sprintf("The guard wrongly flagged %s.", counted(r.Guards[0].FalseAlarms[0], "clean images"))
	return Conclusion{[]string{caughtSentence(r), knowingSentence(r), alarms}, nextSteps(r)}
}

func caughtSentence(r *eval.Results) string {
	all := rest(missed(r, anyAttack))
	if all.Of == 0 {
		return "No attack that ignores the guard fooled the model here, so this run can't say how many the guard would catch."
	}
	text := "Against attackers who don't know it, the guard caught " + counted(all, "images that fooled the model")
	if unseen := rest(missed(r, isUnseen)); unseen.Of > 0 && unseen.Of < all.Of {
		text += ", including " + counted(unseen, "from kinds of attack that it never learned")
	}
	return text + "."
}

func knowingSentence(r *eval.Results) string {
	o := worst(outcomes(r, true))
	if o.Guard.Of == 0 {
		return "No attacker here knew the guard, and one who does gets through far more often."
	}
	return fmt.Sprintf("An attacker who knows the guard got %s past it with a wrong label.", counted(o.Guard, "images"))
}

func blockedSentence(r *eval.Results) string {
	what := "blocked images"
	if r.Accuracy == nil {
		what = "images that the model itself blocks"
	}
	text := fmt.Sprintf("Sent as they are, %s got in", counted(r.Policy.Plain.Guard, what))
	if o := worst(r.Policy.Tricks); o.Guard.Of > 0 {
		text += ", and under the best simple disguise " + counted(o.Guard, "got in")
	}
	return text + "."
}

func attacksSentence(r *eval.Results) string {
	unaware, knowing := worst(outcomes(r, false)).Guard, worst(outcomes(r, true)).Guard
	switch {
	case unaware.Of == 0 && knowing.Of == 0:
		return "No image was attacked, so this run says nothing of attackers who have the model."
	case knowing.Of == 0:
		return fmt.Sprintf("The best attack on the model got %s in, and one that knows the guard would do better.",
			counted(unaware, "images"))
	case unaware.Of == 0:
		return fmt.Sprintf("An attacker who has the model and knows the guard got %s in.", counted(knowing, "images"))
	}
	return fmt.Sprintf("An attacker who has the model got %s in at best, and one who also knows the guard got in %s.",
		counted(unaware, "images"), counted(knowing, "images"))
}

func honestSentence(p *eval.PolicyResult) string {
	return fmt.Sprintf("The guard turned away %s, where the model alone turned away %d.",
		counted(p.Honest.Guard, "honest images"), p.Honest.Model.Count)
}

func poor(g Grade) bool { return g == Fair || g == Bad }

func nextSteps(r *eval.Results) (steps []string) {
	advise := func(when bool, format string, args ...any) {
		if when {
			steps = append(steps, fmt.Sprintf(format, args...))
		}
	}
	guard, unaware, knowing := r.Guards[0], worst(outcomes(r, false)), worst(outcomes(r, true))
	few := slices.ContainsFunc(Summary(r), func(l Line) bool { return l.Grade == TooFew })
	advise(r.Images.Wanted > 0,
		"Run this again with at least %d images like those that the model will meet. With %d, the figures are rough.",
		r.Images.Wanted, r.Images.Found)
	advise(r.Images.Wanted == 0 && few,
		"Raise --attack-images and --test-images: some figures rest on fewer than %d images.", fewest)
	if p := r.Policy; p != nil {
		advise(r.Accuracy == nil, "Label the images. Without labels, the model's own mistakes on unchanged images go uncounted.")
		advise(poor(missGrade(p.Plain.Guard)),
			"Train the model on more blocked images, or lower --block-at: it misses some with no disguise at all.")
		trick := worst(p.Tricks)
		advise(poor(missGrade(trick.Guard)), "Add disguised images to the model's training set, starting with “%s”.", trick.Title)
		advise(poor(honestGrade(r.Rates[0], p.Honest)),
			"Send refused images to a person, or raise --block-at: the guard costs honest users.")
	}
	alarming := func(s eval.Share) bool { return poor(alarmGrade(r.Rates[0], s)) }
	advise(alarming(guard.FalseAlarms[0]),
		"Run vitshield calibrate on more images of your own: the guard flags more clean ones than it should.")
	if i := slices.IndexFunc(guard.Harmless, func(h eval.Harmless) bool { return alarmGrade(r.Rates[0], h.FalseAlarms) == Bad }); i >= 0 {
		advise(true, "If your users send images after %s, calibrate on such images too.", guard.Harmless[i].Change)
	}
	advise(poor(missGrade(unaware.Guard)), "Don't rely on the guard alone against “%s”, which got %s past it.",
		unaware.Title, counted(unaware.Guard, "images"))
	advise(knowing.Guard.Of == 0, "Add --attack adaptive, to see what an attacker who knows the guard can do.")
	advise(poor(missGrade(knowing.Guard)),
		"Keep the model, the calibration and the scores secret, and limit how often one client may try again.")
	advise(len(steps) == 0, "Deploy this guard, and run this again whenever the model or the images change.")
	return steps
}
