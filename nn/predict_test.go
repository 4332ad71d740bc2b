package nn

import (
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestTop(t *testing.T) {
	info := Info{Classes: []string{"a", "b", ""}}
	logits := []float32{0, float32(math.Log(3)), float32(math.Log(4))}
	check := func(k int, want ...Prediction) {
		t.Helper()
		got, err := info.Top(logits, k)
		if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-6)); diff != "" || err != nil {
			t.Errorf("%v\n%s", err, diff)
		}
		if first, _ := info.Predict(logits); first != got[0] {
			t.Errorf("Predict gives %v", first)
		}
	}
	check(2, Prediction{2, "2", 0.5}, Prediction{1, "b", 0.375})
	info.MultiLabel = true
	check(9, Prediction{2, "2", 0.8}, Prediction{1, "b", 0.75}, Prediction{0, "a", 0.5})

	for _, bad := range []float64{math.NaN(), math.Inf(1)} {
		if top, err := info.Top([]float32{1, float32(bad), 0}, 1); err == nil {
			t.Errorf("a logit of %v gave %v", bad, top)
		}
	}
}

func TestClass(t *testing.T) {
	info := Info{Classes: []string{"chain saw, chainsaw", "crane", "crane", "0", "Cat", "cat", "", "7", "saw"}}
	for text, want := range map[string]int{
		"chain saw, chainsaw": 0, " Chainsaw ": 0, "#0": 0, "#3": 3, "2": 2, "Cat": 4, "cat": 5, "6": 6, "7": 7, "saw": 8,
	} {
		if got, err := info.Class(text); got != want || err != nil {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"crane": `#1 "crane" or #2 "crane"`, "CAT": "#4", "0": `#3 "0" or #0`,
		"9": "among its 9", "-1": "no class", "": "no class", "chain": `it has #0 "chain saw`,
	} {
		if got, err := info.Class(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %d, %v; want an error with %s", text, got, err, want)
		}
	}
}
