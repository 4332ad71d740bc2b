package report

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/vitshield/vitshield/eval"
)

// A Brief is the top of a saved report, for a terminal or a script. Its figures are about the first detector.
type Brief struct {
	Report      string             `json:"report"`
	Results     string             `json:"results"`
	Conclusion  Conclusion         `json:"conclusion"`
	Detector    string             `json:"detector"`
	FPR         float64            `json:"fpr"`
	Accuracy    *eval.Share        `json:"accuracy"`
	FalseAlarms eval.Share         `json:"false_alarms"`
	Through     eval.Share         `json:"through"`
	Worst       string             `json:"worst_attack"`
	Guarantee   *eval.Guarantee    `json:"guarantee,omitempty"`
	Policy      *eval.PolicyResult `json:"policy,omitempty"`
	Notes       []string           `json:"notes"`
	Summary     []Line             `json:"-"`
}

// Digest returns the brief of the results that Save wrote to a folder.
func Digest(folder string, r *eval.Results) Brief {
	return Brief{
		Report: filepath.Join(folder, PageName), Results: filepath.Join(folder, ResultsName), Conclusion: Conclude(r),
		Detector: r.Guards[0].Name, FPR: r.Rates[0], Accuracy: r.Accuracy, FalseAlarms: r.Guards[0].FalseAlarms[0],
		Through: r.Through, Worst: r.Worst, Policy: r.Policy, Notes: r.Notes, Summary: Summary(r),
		Guarantee: r.Guards[0].Guarantee,
	}
}

// Text returns the brief as lines of text. Each goes through escape, since it may hold the name of a file or a class.
func (b Brief) Text(escape func(string) string) string {
	var lines []string
	add := func(prefix string, texts ...string) {
		for _, text := range texts {
			lines = append(lines, prefix+escape(text))
		}
	}
	add("", b.Conclusion.Sentences...)
	add("", "")
	for _, l := range b.Summary {
		add(fmt.Sprintf("%-23s %7s  ", l.Title, l.Figure), l.Detail)
	}
	add("", "")
	add("note: ", b.Notes...)
	add("next: ", b.Conclusion.Next...)
	add("wrote ", b.Report)
	return strings.Join(lines, "\n")
}
