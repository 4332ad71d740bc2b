package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var errFill = errors.New("fill failed")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

func oneFile(dir string) error { return Write(filepath.Join(dir, "file"), text("new")) }

// wantTree compares everything under the working folder; folders read as "/".
func wantTree(t *testing.T, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	check(t, fs.WalkDir(os.DirFS("."), ".", func(path string, d fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); !d.IsDir() {
			got[path] = string(content)
		} else if path != "." {
			got[path] = "/"
		}
		return err
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWriteIsWholeOrAbsent(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, Write("out", text("old")))
	for _, path := range []string{"out", "fresh"} {
		err := Write(path, func(w io.Writer) error { return errors.Join(text(strings.Repeat("x", 1<<17))(w), errFill) })
		if !errors.Is(err, errFill) {
			t.Errorf("got %v", err)
		}
	}
	wantTree(t, map[string]string{"out": "old"})
	check(t, Write("out", text("new")))
	wantTree(t, map[string]string{"out": "new"})

	for _, path := range []string{".", "missing/out"} {
		if err := Write(path, text("")); err == nil || strings.Contains(err.Error(), ".tmp-") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestWriteKeepsPermissionsAndLinks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix permissions")
	}
	t.Chdir(t.TempDir())
	check(t, errors.Join(os.WriteFile("usual", nil, 0o666), os.WriteFile("private", nil, 0o600), os.Symlink("private", "link")))
	check(t, errors.Join(Write("fresh", text("new")), Write("link", text("new"))))
	wantTree(t, map[string]string{"usual": "", "fresh": "new", "private": "new", "link": "new"})
	mode := func(path string) fs.FileMode {
		info, err := os.Lstat(path)
		check(t, err)
		return info.Mode()
	}
	if mode("fresh") != mode("usual") || mode("private") != 0o600 || mode("link").IsRegular() {
		t.Errorf("fresh %v, usual %v, private %v, link %v", mode("fresh"), mode("usual"), mode("private"), mode("link"))
	}
}

func TestWriteDir(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.Mkdir("empty", 0o777))
	if err := WriteDir("empty", func(dir string) error { return errors.Join(oneFile(dir), errFill) }); !errors.Is(err, errFill) {
		t.Errorf("got %v", err)
	}
	wantTree(t, map[string]string{"empty": "/"})
	check(t, errors.Join(WriteDir("empty", oneFile), WriteDir("a/b/", oneFile)))
	wantTree(t, map[string]string{"empty": "/", "empty/file": "new", "a": "/", "a/b": "/", "a/b/file": "new"})
}

func TestWriteDirSparesWhatIsThere(t *testing.T) {
	t.Chdir(t.TempDir())
	err := WriteDir("out", func(dir string) error {
		check(t, errors.Join(os.Mkdir("out", 0o777), Write("out/mine", text("kept"))))
		return oneFile(dir)
	})
	if err == nil {
		t.Error("replaced a folder that was filled meanwhile")
	}
	for _, path := range []string{"out", "out/mine"} {
		if err := WriteDir(path, func(string) error { return errFill }); err == nil || errors.Is(err, errFill) {
			t.Errorf("%s: got %v, want a refusal before the work starts", path, err)
		}
	}
	wantTree(t, map[string]string{"out": "/", "out/mine": "kept"})
}

func TestWriteDirSparesTheWorkingFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := WriteDir(".", oneFile); err == nil {
		t.Error("replaced the folder that the user's shell is in")
	}
	wantTree(t, map[string]string{})
}
