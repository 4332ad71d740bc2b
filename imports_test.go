package vitshield_test

import (
	"os/exec"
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
