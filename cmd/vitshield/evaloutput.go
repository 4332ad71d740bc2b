package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/eval/report"
	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/jsonfile"
)

const reportName, resultsName, workName = "report.html", "results.json", "work"

// checkFolders settles the folders, and refuses any that would replace a stranger's file or be read as input by the next run.
func (e *evaluation) checkFolders(inputs []string) error {
	if e.run.Work == "" {
		e.run.Work = filepath.Join(*e.out, workName)
	}
	for i, folder := range e.run.Merge {
		if info, err := os.Stat(filepath.Join(folder, workName)); err == nil && info.IsDir() {
			e.run.Merge[i] = filepath.Join(folder, workName)
		}
	}
	if err := checkOutside(e.run.Work, inputs); err != nil {
		return err
	}
	if info, err := os.Stat(*e.out); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil || !info.IsDir() {
		return fmt.Errorf("--out %s is not a folder", *e.out)
	}
	return errors.Join(
		checkOutFile(filepath.Join(*e.out, resultsName), func(path string) error {
			_, err := jsonfile.OpenPath(path, eval.ReadResults)
			return err
		}),
		checkOutFile(filepath.Join(*e.out, reportName), func(path string) error {
			_, err := jsonfile.OpenPath(path, func(r io.Reader) (any, error) { return nil, report.Recognise(r) })
			return err
		}))
}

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

func (e *evaluation) publish(r *eval.Results) error {
	page, data := filepath.Join(*e.out, reportName), filepath.Join(*e.out, resultsName)
	if err := os.MkdirAll(*e.out, 0o777); err != nil {
		return err
	}
	if err := atomicfile.Write(data, r.Write); err != nil {
		return err
	}
	if err := atomicfile.Write(page, func(w io.Writer) error { return report.Write(w, r) }); err != nil {
		return err
	}
	return e.print(evaluated{page, data, r.Guards[0].Name, r.Rates[0], r.Accuracy, r.Guards[0].FalseAlarms[0], r.Through, r.Worst, r.Notes, report.Summary(r)})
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
