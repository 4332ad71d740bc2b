package report

import (
	"fmt"

	"github.com/vitshield/vitshield/eval"
)

// fewest is the number of images below which a percentage isn't shown. Even ten leave an interval some 30 points wide.
const fewest = 10

// A Grade says how a figure should be taken. It is empty for one that is neither good nor bad.
type Grade string

// The grades.
const (
	Good   Grade = "good"
	Fair   Grade = "fair"
	Bad    Grade = "bad"
	TooFew Grade = "few"
)

func graded(s eval.Share, good, fair float64) Grade {
	switch {
	case s.Of < fewest:
		return TooFew
	case s.Rate() <= good:
		return Good
	case s.Rate() <= fair:
		return Fair
	}
	return Bad
}

// missGrade grades a share of attacks that get through, and alarmGrade one of clean images that are flagged at a calibrated rate.
func missGrade(s eval.Share) Grade                { return graded(s, 0.1, 0.3) }
func alarmGrade(rate float64, s eval.Share) Grade { return graded(s, rate+0.02, rate+0.09) }

// rest returns the share that s doesn't count.
func rest(s eval.Share) eval.Share {
	return eval.Share{Count: s.Of - s.Count, Of: s.Of, Low: 1 - s.High, High: 1 - s.Low}
}

// honestGrade grades the honest images that the guard turns away beyond those that the model does.
func honestGrade(rate float64, o eval.Outcome) Grade {
	return alarmGrade(rate, eval.Share{Count: o.Guard.Count - o.Model.Count, Of: o.Guard.Of})
}

func rate(v float64) string { return fmt.Sprintf("%.4g%%", 100*v) }

func percent(s eval.Share) string { return points(s.Rate()) + "%" }

func interval(s eval.Share) string { return points(s.Low) + "–" + points(s.High) }

// points keeps a decimal near the ends of the scale, where rounding would turn "some" into "none" or "all".
func points(share float64) string {
	if share > 0 && share < 0.1 || share > 0.99 && share < 1 {
		return fmt.Sprintf("%.1f", 100*share)
	}
	return fmt.Sprintf("%.0f", 100*share)
}

// counted words a share, with its percentage if there are images enough for one.
func counted(s eval.Share, what string) string {
	text := fmt.Sprintf("%d of %d %s", s.Count, s.Of, what)
	if s.Of < fewest {
		return text
	}
	return text + " (" + percent(s) + ")"
}

// missed pools the successes of some attacks, and counts those that the first guard passed. They share their images, so it gives
// no interval: one that took them for independent would be too narrow.
func missed(r *eval.Results, among func(eval.AttackResult) bool) (s eval.Share) {
	for _, a := range r.Attacks {
		if a.Against != r.Guards[0].Name && among(a) {
			s.Count += rest(a.Detection[0].Caught[0]).Count
			s.Of += a.Detection[0].Caught[0].Of
		}
	}
	return s
}

func anyAttack(eval.AttackResult) bool  { return true }
func isSaved(a eval.AttackResult) bool  { return a.Saved }
func isUnseen(a eval.AttackResult) bool { return a.Unseen }

// outcomes returns how often each attack gets past the first guard, for those that know it or those that don't.
func outcomes(r *eval.Results, knowing bool) (list []eval.Outcome) {
	for i, a := range r.Attacks {
		switch {
		case (a.Against == r.Guards[0].Name) != knowing:
		case r.Policy != nil:
			list = append(list, r.Policy.Attacks[i])
		default:
			list = append(list, eval.Outcome{Name: a.Name, Title: a.Title, Model: a.Fooled, Guard: a.Detection[0].Through[0]})
		}
	}
	return list
}

// worst returns the outcome with the most images past the guard. It has no images if none of them has.
func worst(list []eval.Outcome) (found eval.Outcome) {
	for _, o := range list {
		if found.Guard.Of == 0 || o.Guard.Rate() > found.Guard.Rate() {
			found = o
		}
	}
	return found
}
