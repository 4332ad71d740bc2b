package dataset

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var (
	pets    = []string{"dog", "cat", "guinea pig"}
	picture = func() string {
		var file bytes.Buffer
		if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, 3, 2))); err != nil {
			panic(err)
		}
		return file.String()
	}()
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func splitSpec(spec string) (name, content string) {
	name, content, ok := strings.Cut(spec, "=")
	if !ok {
		content = picture
	}
	return name, content
}

// create makes files in a new working folder: "name" is an image and "name=content" any file.
func create(t *testing.T, specs ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for _, spec := range specs {
		name, content := splitSpec(spec)
		check(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, []byte(content), 0o666)))
	}
}

// archive returns a zip file of such files.
func archive(specs ...string) string {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for _, spec := range specs {
		name, content := splitSpec(spec)
		member, _ := w.Create(name)
		_, _ = io.WriteString(member, content)
	}
	_ = w.Close()
	return file.String()
}

// expect compares a walk with lines of the form "path label", or "path ! part of the error".
func expect(t *testing.T, paths string, o Options, want ...string) {
	t.Helper()
	var got []string
	for s, err := range Walk(strings.Fields(paths), o) {
		line := fmt.Sprint(filepath.ToSlash(s.Path), " ", s.Label)
		if err == nil {
			_, err = s.Open()
		}
		if err != nil {
			cause := filepath.ToSlash(err.Error())
			if i := len(got); i < len(want) && strings.Contains(err.Error(), s.Path) {
				if _, part, ok := strings.Cut(want[i], " ! "); ok && strings.Contains(cause, part) {
					cause = part
				}
			}
			line = filepath.ToSlash(s.Path) + " ! " + cause
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("walking %q (-want +got):\n%s", paths, diff)
	}
}

func labelled(classes []string) Options { return Options{Labels: true, Classes: classes} }

func TestWhatAFolderYields(t *testing.T) {
	create(t, "d/z.png", "d/B.PNG", "d/sub/deep/a.png", "d/.hidden/a.png", "d/no-extension", "d/broken.jpg=text", "d/notes.txt=text",
		"d/._z.png=\x00\x05\x16\x07", "d/._real.png", "d/labels.csv=broken", "d/inner.zip="+archive("a.png"), "empty/notes.txt=")
	var skipped []string
	o := Options{Skipped: func(path string) { skipped = append(skipped, filepath.ToSlash(path)) }}
	expect(t, "missing d/ empty d/notes.txt d/z.png", o, "missing ! missing",
		"d/._real.png -1", "d/B.PNG -1", "d/broken.jpg ! broken.jpg", "d/no-extension -1", "d/sub/deep/a.png -1", "d/z.png -1",
		"empty ! no images", "d/notes.txt ! notes.txt", "d/z.png -1")
	if diff := cmp.Diff([]string{"d/._z.png", "d/.hidden", "d/inner.zip", "d/labels.csv", "d/notes.txt", "empty/notes.txt"}, skipped); diff != "" {
		t.Error(diff)
	}
	expect(t, "d/.hidden", o, "d/.hidden/a.png -1")
	expect(t, "", o, " ! no path")
	expect(t, "d", Options{Split: "dev"}, "d ! the split must be")
}

func TestLinks(t *testing.T) {
	create(t, "d/a.png", "outside/b.png")
	for link, target := range map[string]string{"d/loop": ".", "d/out": "../outside", "d/out2": "../outside", "outside/back": "../d", "d/c.png": "a.png", "d/gone.png": "nothing"} {
		if err := os.Symlink(target, link); err != nil {
			t.Skip(err)
		}
	}
	expect(t, "d", Options{}, "d/a.png -1", "d/c.png -1", "d/gone.png ! leads to no file", "d/out/b.png -1")
}

func TestPipesAreNeverRead(t *testing.T) {
	create(t, "d/a.png")
	if err := exec.Command("mkfifo", "d/pipe", "d/pipe.png", "d/labels.csv").Run(); err != nil {
		t.Skip(err)
	}
	expect(t, "d d/pipe", Options{}, "d/a.png -1", "d/pipe.png ! not a regular file", "d/pipe ! not a regular file")
	expect(t, "d/a.png", labelled(pets), "d/a.png ! labels.csv: not a regular file")
}

func TestNameThatIsNotUTF8(t *testing.T) {
	create(t, "z.zip="+archive("caf\xe9.png"))
	expect(t, "z.zip", Options{}, "z.zip/caf\xe9.png -1")
	if err := os.WriteFile("caf\xe9.png", []byte(picture), 0o666); err != nil {
		t.Skip(err)
	}
	expect(t, ". -", Options{Stdin: strings.NewReader("caf\xe9.png")}, "caf\xe9.png -1", "caf\xe9.png -1")
}

func TestArchives(t *testing.T) {
	create(t, "pets.ZIP="+archive("pets/dog/b.png", `pets\cat\a.png`, "pets/dog/=", "__MACOSX/pets/dog/._b.png=\x00\x05\x16\x07"),
		"table.zip="+archive("labels.csv=file,label\na.png,2\nb.png,0", "../b.png", "a.png=text"),
		"cut.zip="+archive("a.png")[:40], "empty.zip="+archive(), "deep.zip="+archive(strings.Repeat("d/", 99)+"a.png"))
	expect(t, "pets.ZIP table.zip cut.zip empty.zip deep.zip", labelled(pets), "pets.ZIP/pets/cat/a.png 1", "pets.ZIP/pets/dog/b.png 0",
		"table.zip/a.png ! a.png", "table.zip/b.png 0", "cut.zip ! cut off", "empty.zip ! no images", "deep.zip ! folders deep")
}

func TestSamplesOutliveTheWalk(t *testing.T) {
	create(t, "d/a.png", "z.zip="+archive("x/a.png"))
	samples, _, err := List([]string{"d", "./d/a.png", "z.zip"}, Options{})
	if err != nil || len(samples) != 3 {
		t.Fatal(samples, err)
	}
	var workers sync.WaitGroup
	for i := range 30 {
		workers.Go(func() {
			s := samples[i%len(samples)]
			if img, err := s.Open(); err != nil || img.Bounds().Dx() != 3 || s.Name != "a.png" {
				t.Errorf("%s, named %s: %v", s.Path, s.Name, err)
			}
		})
	}
	workers.Wait()
	if _, err := (Sample{}).Open(); err == nil {
		t.Error("a zero Sample opened")
	}
}

func TestPathLists(t *testing.T) {
	create(t, "a.png", "my photos/b.png")
	for _, list := range []string{
		"a.png\nmy photos/b.png",
		"a.png\rmy photos/b.png\r",
		"\ufeffa.png\r\n\r\n  \r\nmy photos/b.png\r\n",
		"\"a.png\"\n 'my photos' \n",
		utf16("a.png\r\nmy photos/b.png\r\n"),
	} {
		expect(t, "-", Options{Stdin: strings.NewReader(list)}, "a.png -1", "my photos/b.png -1")
	}
	for list, want := range map[string]string{"\n": "no images", picture[8:]: "not binary data", strings.Repeat("x", 1<<17): "64 KiB"} {
		expect(t, "-", Options{Stdin: strings.NewReader(list)}, "- ! "+want)
	}
	expect(t, "-", Options{}, "- ! no standard input")
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestEachLineIsAnsweredBeforeTheNextIsRead(t *testing.T) {
	create(t, "a.png", "labels.csv=file,label\na.png,0")
	var events []string
	lines := []string{"a.png\n", "missing\n", "a.png\n", "never read\n"}
	o := labelled(pets)
	o.Stdin = readerFunc(func(p []byte) (int, error) {
		events = append(events, "read")
		line := lines[0]
		lines = lines[1:]
		return copy(p, line), nil
	})
	for s, err := range Walk([]string{"-", "a.png"}, o) {
		events = append(events, fmt.Sprint(s.Path, " ", s.Label, err == nil))
		if len(lines) == 1 {
			break
		}
		check(t, os.WriteFile("labels.csv", []byte("file,label\na.png,1"), 0o666))
		check(t, os.Chtimes("labels.csv", time.Time{}, time.Unix(1e9, 0)))
	}
	if diff := cmp.Diff([]string{"read", "a.png 0 true", "read", "missing -1 false", "read", "a.png 1 true"}, events); diff != "" {
		t.Error(diff)
	}
}
