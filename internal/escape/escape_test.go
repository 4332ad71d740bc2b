package escape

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
	both := errors.Join(missing, fmt.Errorf("%w and %w", missing, io.EOF))
	lines := Lines(fmt.Errorf("in %s: %w; see %s", name, both, name))
	const want = "in NAME: open NAME: file does not exist|open NAME: file does not exist and EOF; see NAME"
	if got := strings.Join(lines, "|"); got != strings.ReplaceAll(want, "NAME", `a\nok  b\x1b[2K\x9b.png`) {
		t.Errorf("got %q", got)
	}
}
