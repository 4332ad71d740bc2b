package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/vitshieldtest"
)

func TestMain(m *testing.M) {
	flag.Parse()
	beam.Init()
	os.Exit(m.Run())
}

// libraryFolder returns the folder of the vitshield module that go.mod names.
func libraryFolder(t *testing.T) string {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/vitshield/vitshield").Output()
	vitshieldtest.Check(t, err)
	return strings.TrimSpace(string(dir))
}

// byPath parses JSON lines.
func byPath(t *testing.T, lines []byte) map[string]map[string]any {
	t.Helper()
	objects := map[string]map[string]any{}
	for line := range bytes.Lines(lines) {
		var object map[string]any
		vitshieldtest.Check(t, json.Unmarshal(line, &object))
		path := object["path"].(string)
		if objects[path] != nil {
			t.Errorf("two lines for %s", path)
		}
		objects[path] = object
	}
	return objects
}

func output(t *testing.T, out, name string) map[string]map[string]any {
	t.Helper()
	lines, err := os.ReadFile(filepath.Join(out, name))
	vitshieldtest.Check(t, err)
	return byPath(t, lines)
}

func TestScanGivesTheVerdictsOfCheck(t *testing.T) {
	const images = 60
	bundle, photos, out := vitshieldtest.BundleFolder(t), vitshieldtest.Folder(t, vitshieldtest.Images(images, 2)), t.TempDir()
	whole, err := os.ReadFile(filepath.Join(photos, "000.png"))
	vitshieldtest.Check(t, err)
	bad := map[string][]byte{"empty.jpg": nil, "text.png": []byte("no image"), "cut.png": whole[:len(whole)/2]}
	for name, data := range bad {
		vitshieldtest.Check(t, os.WriteFile(filepath.Join(photos, name), data, 0o666))
	}

	vitshieldtest.Check(t, scan(t.Context(), "prism", &checkFn{Bundle: bundle, Seed: 7, Seeded: true}, []string{photos + "/*"}, out))
	verdicts, failures := output(t, out, "verdicts.jsonl"), output(t, out, "errors.jsonl")

	command := exec.CommandContext(t.Context(), "go", "run", "-C", libraryFolder(t), "./cmd/vitshield",
		"check", "--json", "--seed", "7", "--bundle", bundle, photos)
	command.Stderr = t.Output()
	lines, _ := command.Output() // it fails for the bad files; the comparison shows any other failure
	want := byPath(t, lines)
	for name := range bad {
		path := filepath.Join(photos, name)
		if want[path]["error"] == nil || failures[path]["error"] == nil {
			t.Errorf("%s: the command gave %v, and the side output %v", name, want[path], failures[path])
		}
		delete(want, path)
	}
	if diff := cmp.Diff(want, verdicts); diff != "" {
		t.Error(diff)
	}
	flagged := bytes.Count(lines, []byte(`"flagged":true`))
	if len(verdicts) != images || len(failures) != len(bad) || flagged == 0 || flagged == images {
		t.Errorf("%d verdicts, %d flagged and %d failures; want %d, some and %d", len(verdicts), flagged, len(failures), images, len(bad))
	}
}

func TestScanFailsWhenNoImageIsAtFault(t *testing.T) {
	bundle, photos, used := vitshieldtest.BundleFolder(t), vitshieldtest.Folder(t, vitshieldtest.Images(1, 2)), t.TempDir()
	vitshieldtest.Check(t, os.WriteFile(filepath.Join(used, "errors.jsonl"), nil, 0o666))
	for want, run := range map[string]struct{ bundle, pattern, out string }{
		"not a bundle":    {photos, photos + "/*", t.TempDir()},
		"no file matches": {bundle, photos + "/*.jpg", t.TempDir()},
		"a new folder":    {bundle, photos + "/*", used},
	} {
		err := scan(t.Context(), "prism", &checkFn{Bundle: run.bundle}, []string{run.pattern}, run.out)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}
