package kernel

import (
	"strings"
	"testing"
)

func TestChoosePath(t *testing.T) {
	list := []path{{name: "slow", supported: true}, {name: "absent"}, {name: "fast", supported: true}, {name: "future"}}
	for limit, want := range map[string]string{"": "fast", "slow": "slow", "SLOW": "slow", "absent": "slow", "future": "fast"} {
		if got, err := choosePath(list, limit); err != nil || got.name != want {
			t.Errorf("limit %q: got %s, %v; want %s", limit, got.name, err, want)
		}
	}
	if _, err := choosePath(list, "quick"); err == nil || !strings.Contains(err.Error(), "slow, absent, fast, future") {
		t.Errorf("an unknown name gave the error %v", err)
	}
}

func TestNative(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		bf16 := (active.name == "avx512" || active.name == "amx") && !active.serving(BF16).slowBF16
		for prec, want := range map[Precision]bool{F32: true, BF16: bf16, Int8: active.name != "portable"} {
			if Native(prec) != want {
				t.Errorf("Native(%s) is %t", precisionNames[prec], !want)
			}
		}
	})
}
