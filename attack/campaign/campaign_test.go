package campaign

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnImageThatCannotBeWrittenLeavesNoRow(t *testing.T) {
	f := folder{path: t.TempDir()}
	if _, err := f.add(strings.Repeat("long", 100), ".png", nil, 1); err == nil {
		t.Error("a name of 400 letters was taken")
	}
	_, err := f.add("a.jpg", ".png", nil, 2)
	must(t, err)
	must(t, f.close())
	if table, _ := os.ReadFile(filepath.Join(f.path, labelsName)); string(table) != "file,label\na.png,2\n" {
		t.Errorf("the table is %q", table)
	}
}
