package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/vitshield/vitshield/vitshieldtest"
)

// scripts/edge.sh builds the binary itself, around a real model.
func TestEdge(t *testing.T) {
	root := t.TempDir()
	vitshieldtest.Check(t, os.CopyFS(filepath.Join(root, "embedded", "bundle"), os.DirFS(vitshieldtest.BundleFolder(t))))
	paths, err := filepath.Glob(vitshieldtest.Folder(t, vitshieldtest.Images(200, 2)) + "/*")
	vitshieldtest.Check(t, err)

	// The draws are secret, but at a rate of a tenth 200 images give both verdicts.
	var out strings.Builder
	passed, err := checkAll(&out, os.DirFS(root), paths)
	vitshieldtest.Check(t, err)
	flagged, clean := strings.Count(out.String(), "flagged=true"), strings.Count(out.String(), "flagged=false")
	if passed || flagged+clean != len(paths) || flagged == 0 || flagged > clean {
		t.Errorf("passed: %t, with %d flagged and %d not", passed, flagged, clean)
	}

	if passed, err := checkAll(&out, os.DirFS(root), slices.Concat(paths[:1], []string{"main.go"})); passed || err == nil {
		t.Errorf("a file that is no image: passed %t, error %v", passed, err)
	}
	if _, err := checkAll(&out, fstest.MapFS{}, paths); err == nil || !strings.Contains(err.Error(), "vitshield pack") {
		t.Errorf("with no bundle, the error is %v", err)
	}
}
