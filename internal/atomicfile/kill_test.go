package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const childVariable = "ATOMICFILE_TEST_CHILD"

// TestMain makes the test binary a process that waits in the middle of a write, when killWhileWriting asks for one.
func TestMain(m *testing.M) {
	half := func(w io.Writer) error {
		_ = text(strings.Repeat("x", 1<<17))(w) // more than the buffer holds
		fmt.Println("writing")
		_, _ = io.ReadAll(os.Stdin)
		return errFill
	}
	switch os.Getenv(childVariable) {
	case "file":
		_ = Write("out", half)
	case "folder":
		_ = WriteDir("out", func(dir string) error { return errors.Join(oneFile(dir), Write(filepath.Join(dir, "second"), half)) })
	default:
		os.Exit(m.Run())
	}
}

func killWhileWriting(t *testing.T, kind string) {
	self, err := os.Executable()
	check(t, err)
	child := exec.CommandContext(t.Context(), self)
	child.Env = append(os.Environ(), childVariable+"="+kind)
	_, inErr := child.StdinPipe()
	out, outErr := child.StdoutPipe()
	if err := errors.Join(inErr, outErr, child.Start()); err != nil {
		t.Skip("can't start a process:", err)
	}
	_, err = fmt.Fscan(out, new(string))
	check(t, errors.Join(err, child.Process.Kill()))
	_ = child.Wait()
}

func TestAKillLeavesTheOldFileOrNone(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, want := range []map[string]string{{}, {"out": "old"}} {
		killWhileWriting(t, "file")
		if unnamed, _ := createUnnamed("", 0o600); unnamed != nil {
			check(t, unnamed.Close())
		} else if left, _ := filepath.Glob(".tmp-*"); len(left) == 1 {
			check(t, os.Remove(left[0]))
		}
		wantTree(t, want)
		check(t, Write("out", text("old")))
	}
}

func TestAKillLeavesNoFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	killWhileWriting(t, "folder")
	if _, err := os.Lstat("out"); err == nil {
		t.Error("half a folder appeared")
	}
	check(t, WriteDir("out", oneFile))
}
