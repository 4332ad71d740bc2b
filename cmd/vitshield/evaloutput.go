package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/eval/report"
)

type evaluated struct {
	Report      string      `json:"report"`
	Results     string      `json:"results"`
	Detector    string      `json:"detector"`
	FPR         float64     `json:"fpr"`
	Accuracy    *eval.Share `json:"accuracy"`
	FalseAlarms eval.Share  `json:"false_alarms"`
	Through     eval.Share  `json:"through"`
	Worst       string      `json:"worst_attack"`
	Notes       []string    `json:"notes"`

	summary []report.Line
}

func (e evaluated) row() string {
	var text strings.Builder
	for _, line := range e.summary {
		fmt.Fprintf(&text, "%-16s %6s  %s\n", line.Title, line.Figure, plain(line.Detail))
	}
	for _, note := range e.Notes {
		fmt.Fprintln(&text, "note:", plain(note))
	}
	return text.String() + "wrote " + plain(e.Report)
}

// A meter shows the time left: in one line on a terminal, and elsewhere in a line every half minute.
type meter struct {
	w        io.Writer
	terminal bool
	last     time.Time
}

func (a *app) meter() *meter { return &meter{a.stderr, a.onTerminal(), time.Now()} }

func (m *meter) show(p eval.Progress) {
	pause := 30 * time.Second
	if m.terminal {
		pause = 200 * time.Millisecond
	}
	if time.Since(m.last) < pause {
		return
	}
	left := "estimating the time"
	if p.Left > 0 {
		left = fmt.Sprint("about ", max(p.Left.Round(10*time.Second), 10*time.Second), " left")
	}
	line := fmt.Sprintf("%d/%d, %s: %s", p.Done, p.Total, left, plain(p.Stage))
	if m.last = time.Now(); m.terminal {
		_, _ = fmt.Fprintf(m.w, "\r%-79.79s", line)
	} else {
		_, _ = fmt.Fprintln(m.w, line)
	}
}

func (m *meter) clear() {
	if m.terminal {
		_, _ = fmt.Fprintf(m.w, "\r%79s\r", "")
	}
}
