package report

import (
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/eval"
)

// A Line is one of the few figures that a user needs.
type Line struct {
	Title, Figure, Detail string
	Grade                 Grade
}

// line words a share of some things, and their fate. With too few of them, it says how many it needs.
func line(title string, s eval.Share, grade Grade, things, fate string) Line {
	if s.Of >= fewest && s.High > 0 {
		things += " (" + interval(s) + "%)"
	}
	detail := fmt.Sprintf("%d of %d %s %s", s.Count, s.Of, things, fate)
	if s.Of < fewest {
		return Line{title, "too few", fmt.Sprintf("%s; a percentage needs at least %d", detail, fewest), TooFew}
	}
	return Line{title, percent(s), detail, grade}
}

// Summary returns the lines that open the page. Any guarantee aside, they are about the first detector.
func Summary(r *eval.Results) []Line {
	accuracy := Line{Title: "Clean accuracy", Figure: "n/a", Detail: "the images have no true labels"}
	if r.Accuracy != nil {
		accuracy = line(accuracy.Title, *r.Accuracy, "", "clean images", "got the right label")
	}
	if r.Policy != nil {
		return slices.Concat(policyLines(r), guaranteeLines(r), []Line{accuracy})
	}
	guard := r.Guards[0]
	lines := []Line{accuracy, line("False alarms", guard.FalseAlarms[0], alarmGrade(r.Rates[0], guard.FalseAlarms[0]),
		"clean images", fmt.Sprintf("were flagged by %s, calibrated for %s", guard.Name, rate(r.Rates[0])))}
	lines = append(lines, guaranteeLines(r)...)
	if r.Through.Of == 0 {
		return append(lines, Line{Title: "Get through", Figure: "n/a", Detail: "no image was attacked"})
	}
	pooled := func(title string, among func(eval.AttackResult) bool, things string) {
		if s := missed(r, among); s.Of > 0 {
			lines = append(lines, line(title, s, missGrade(s), things, "were not flagged"))
		}
	}
	pooled("Unaware attacks missed", anyAttack, "attacks that fooled the model, made without knowing the guard,")
	pooled("Re-saved attacks missed", isSaved, "that still fooled it after being saved as JPEG or touched")
	pooled("Unseen attacks missed", isUnseen, "that fooled it, of kinds that the presets never learn from,")
	o := worst(slices.Concat(outcomes(r, false), outcomes(r, true)))
	return append(lines,
		line("Worst attack", o.Guard, missGrade(o.Guard), "images", "came out wrong and unflagged"+under(o)),
		line("Get through", r.Through, missGrade(r.Through), "images", "came out wrong and unflagged under at least one attack"))
}

// guaranteeLines has a line for each detector that gives a guarantee.
func guaranteeLines(r *eval.Results) (lines []Line) {
	for _, guard := range r.Guards {
		if g := guard.Guarantee; g != nil {
			fate := fmt.Sprintf("are safe under %s from any patch of %d×%[2]d input pixels", guard.Name, g.PatchSize)
			lines = append(lines, line("Guaranteed", g.Guaranteed[0], "", "clean images", fate))
		}
	}
	return lines
}

func policyLines(r *eval.Results) []Line {
	p := r.Policy
	alone := func(o eval.Outcome) string { return fmt.Sprintf(", against %d with the model alone", o.Model.Count) }
	getIn := func(title string, o eval.Outcome, how string) Line {
		return line(title, o.Guard, missGrade(o.Guard), "blocked images", "got in"+how+alone(o))
	}
	lines := []Line{
		getIn("Blocked, get in", p.Plain, " as they are"),
		line("Honest, turned away", p.Honest.Guard, honestGrade(r.Rates[0], p.Honest),
			"honest images", "were refused"+alone(p.Honest)),
	}
	titles := []string{"Worst trick", "Worst unaware attack", "Worst knowing attack"}
	for i, list := range [][]eval.Outcome{p.Tricks, outcomes(r, false), outcomes(r, true)} {
		if o := worst(list); o.Guard.Of > 0 {
			lines = append(lines, getIn(titles[i], o, under(o)))
		}
	}
	return lines
}

// under names the way by which images got past the guard, if any did.
func under(o eval.Outcome) string {
	if o.Guard.Count == 0 {
		return ""
	}
	return " under “" + o.Title + "”"
}
