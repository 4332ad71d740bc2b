package report

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/internal/outfile"
)

// The files that Save writes.
const (
	PageName    = "report.html"
	ResultsName = "results.json"
)

// Save writes the page and the results into a folder, which it makes if need be. See [Prepare] for what it would replace.
func Save(folder string, r *eval.Results) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(folder, ResultsName), r.Write); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(folder, PageName), func(w io.Writer) error { return Write(w, r) })
}

// Prepare makes a folder for Save. It returns an error if Save couldn't write there or, without force, would replace a file
// that it didn't write.
func Prepare(folder string, force bool) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return fmt.Errorf("the folder for the report: %w", err)
	}
	return errors.Join(
		outfile.Check(filepath.Join(folder, ResultsName), force, readBy(eval.ReadResults)),
		outfile.Check(filepath.Join(folder, PageName), force, readBy(recognise)))
}

func readBy[T any](read func(io.Reader) (T, error)) func(path string) error {
	return func(path string) error {
		_, err := jsonfile.OpenPath(path, read)
		return err
	}
}

func recognise(page io.Reader) (head []byte, err error) {
	head, err = io.ReadAll(io.LimitReader(page, 512))
	if err == nil && !bytes.Contains(head, []byte(`<meta name="generator" content="vitshield eval">`)) {
		err = errors.New("it is not one of vitshield's reports")
	}
	return head, err
}
