package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/vitshield/vitshield/internal/escape"
	"github.com/vitshield/vitshield/internal/eta"
)

// A result is one line of output. Its JSON form is what scripts read.
type result interface {
	// row returns the line in the readable table.
	row() string
}

// print writes a result to standard output.
func (a *app) print(r result) error {
	if a.json {
		return json.NewEncoder(a.stdout).Encode(r)
	}
	_, err := fmt.Fprintln(a.stdout, r.row())
	return err
}

// printUnless prints a result, unless the job that gave it failed.
func (a *app) printUnless(err error, r result) error {
	if err != nil {
		return err
	}
	return a.print(r)
}

// note writes a message to standard error.
func (a *app) note(format string, args ...any) {
	eta.Erase(a.stderr)
	_, _ = fmt.Fprintf(a.stderr, format+"\n", args...)
}

// text is a result that only the readable form has.
type text string

func (t text) row() string { return string(t) }

// failure is the result for an image that couldn't be answered.
type failure struct {
	Path  string `json:"path"`
	Error string `json:"error"`
}

func (f failure) row() string {
	if !strings.Contains(f.Error, f.Path) {
		f.Error = f.Path + ": " + f.Error
	}
	return "ERROR    " + plain(f.Error)
}

var plain = escape.Name

// fail reports the error that ended the command.
func (a *app) fail(err error) { a.note("vitshield: %s", strings.Join(escape.Lines(err), "\n  ")) }

// shortName is a class's first name: ImageNet's are lists of synonyms.
func shortName(name string) string {
	first, _, _ := strings.Cut(name, ", ")
	return plain(first)
}

// printTable prints results, under a header if they are for a person.
func (a *app) printTable(header string, results ...result) error {
	if !a.json {
		results = append([]result{text(header)}, results...)
	}
	for _, r := range results {
		if err := a.print(r); err != nil {
			return err
		}
	}
	return nil
}
