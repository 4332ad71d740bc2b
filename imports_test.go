package vitshield_test

import (
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"
)

// An edge binary that imports detect must link no network, command-line or plotting code, and no cgo.
func TestDetectLinksOnlyWhatAnEdgeBinaryNeeds(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "./detect", "./examples/edge").Output()
	if err != nil || !strings.Contains(string(out), "vitshield/internal/kernel\n") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for name := range strings.FieldsSeq(string(out)) {
		for _, banned := range []string{"net", "runtime/cgo", "os/exec", "testing", "github.com/spf13", "github.com/schollz", "gonum.org/v1/plot"} {
			if name == banned || strings.HasPrefix(name, banned+"/") {
				t.Errorf("detect or the edge example imports %s", name)
			}
		}
	}
}

const module = "github.com/vitshield/vitshield"

// documentedRows gives the row of each name in the first table of docs/architecture.md.
func documentedRows(t *testing.T) map[string]int {
	page, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	table, _, _ := strings.Cut(string(page), "\n## ")
	rows := map[string]int{}
	for row, cell := range regexp.MustCompile("(?m)^\\| `[^|]*").FindAllString(table, -1) {
		for _, name := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cell, -1) {
			rows[name[1]] = row
		}
	}
	return rows
}

func TestImportsFollowTheDocumentedLayers(t *testing.T) {
	rows := documentedRows(t)
	rowOf := func(importPath string) int {
		name := strings.TrimPrefix(importPath, module+"/")
		if importPath == module {
			name = "vitshield"
		}
		for ; name != "."; name = path.Dir(name) {
			if row, ok := rows[name]; ok {
				return row
			}
		}
		t.Fatalf("docs/architecture.md has no row for %s", importPath)
		return 0
	}
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil || !strings.Contains(string(out), module+"/detect ") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		names := strings.Fields(line)
		row := rowOf(names[0])
		for _, imported := range names[1:] {
			if strings.HasPrefix(imported, module) && rowOf(imported) < row {
				t.Errorf("%s imports %s, which is in a row above it", names[0], imported)
			}
		}
	}
}
