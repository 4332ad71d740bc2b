package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"
)

func TestANameCantForgeALineOfAnError(t *testing.T) {
	const name = "a\nok  b\x1b[2K\x9b.png"
	missing := &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	var stderr strings.Builder
	both := errors.Join(missing, fmt.Errorf("%w and %w", missing, io.EOF))
	(&app{stderr: &stderr}).fail(fmt.Errorf("in %s: %w; see %s", name, both, name))
	want := `vitshield: in NAME: open NAME: file does not exist
  open NAME: file does not exist and EOF; see NAME
`
	if got := stderr.String(); got != strings.ReplaceAll(want, "NAME", `a\nok  b\x1b[2K\x9b.png`) {
		t.Errorf("got %q", got)
	}
}
