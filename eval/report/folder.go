package report

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/jsonfile"
)

// The files that Save writes.
const (
	PageName    = "report.html"
	ResultsName = "results.json"
)

// Save writes the page and the results into a folder, which it makes if need be. See [CheckFolder] for what it would replace.
func Save(folder string, r *eval.Results) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(folder, ResultsName), r.Write); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(folder, PageName), func(w io.Writer) error { return Write(w, r) })
}

// CheckFolder returns an error if Save would replace a file that it didn't write.
func CheckFolder(folder string) error {
	if info, err := os.Stat(folder); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a folder", folder)
	}
	return errors.Join(
		replaceable(filepath.Join(folder, ResultsName), eval.ReadResults),
		replaceable(filepath.Join(folder, PageName), recognise))
}

func replaceable[T any](path string, read func(io.Reader) (T, error)) error {
	if _, err := jsonfile.OpenPath(path, read); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("won't replace %w", err)
	}
	return nil
}

func recognise(page io.Reader) (head []byte, err error) {
	head, err = io.ReadAll(io.LimitReader(page, 512))
	if err == nil && !bytes.Contains(head, []byte(`<meta name="generator" content="vitshield eval">`)) {
		err = errors.New("it is not one of vitshield's reports")
	}
	return head, err
}
