package preflight

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/pixels"
)

func TestEveryBadFileIsNamed(t *testing.T) {
	dir := t.TempDir()
	var file bytes.Buffer
	if err := pixels.EncodePNG(&file, testmodel.Images(1, 1)[0]); err != nil {
		t.Fatal(err)
	}
	whole := file.Bytes()
	for name, content := range map[string][]byte{"a.png": whole[:len(whole)/2], "b.png": whole, "c.png": nil} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	_, err := Paths(t.Context(), []string{"absent", dir}, dataset.Options{}, nil)
	for text, want := range map[string]bool{"3 inputs": true, "absent": true, "a.png": true, "b.png": false, "c.png": true} {
		if strings.Contains(fmt.Sprint(err), text) != want {
			t.Errorf("%q should be named: %v, in %v", text, want, err)
		}
	}
}
