package imagenet

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTable(t *testing.T) {
	classes := Classes()
	if diff := cmp.Diff(Class{0, "n01440764", "tench", []string{"tench", "Tinca tinca"}}, classes[0]); diff != "" {
		t.Error(diff)
	}
	if !slices.IsSortedFunc(classes, func(a, b Class) int { return strings.Compare(a.WordNet, b.WordNet) }) {
		t.Error("the classes aren't in the order of their WordNet ids, as torchvision has them")
	}
	if got := Names()[999]; got != "toilet tissue" {
		t.Errorf("the last class is %q", got)
	}
}
