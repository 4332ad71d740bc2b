package main

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
)

func TestAdaptiveImagesGetPastCheck(t *testing.T) {
	guard, images := calibratedFlags(t, "5%"), savedImages(t, testmodel.Images(2, 2))
	attack := func(out string, more ...string) invocation {
		return invoke(t, slices.Concat([]string{"attack", "--method", "Adaptive", "--out", out, images}, guard, more)...)
	}
	out := filepath.Join(t.TempDir(), "out")
	attack(out, "--eps", "32/255").want(0, "unflagged on try 1", "of those 2: 2 by try 1, 2 by try 10, 2 by try 100")
	invoke(t, append([]string{"check", out}, guard...)...).want(0)

	for _, r := range attack(t.TempDir(), "--variant", "cw", "--steps", "2", "--at", "input", "--tries", "3", "--json").want(0, "by try 3").objects() {
		if r["steps"] != 2.0 || r["evasion"] == nil {
			t.Errorf("got %v", r)
		}
	}
	attack(t.TempDir(), "--beta-cls", "1").want(2, `no setting "beta-cls"`)
	attack(t.TempDir(), "--variant", "cw", "--eps", "2/255").want(2, `no setting "eps"`)
	attack(t.TempDir(), "--surrogate", "x").want(2, `no setting "surrogate"`)
	attack(t.TempDir(), "--variant", "bim").want(2, "pgd or cw")
	attack(t.TempDir(), "--tries", "0").want(2, "1 or more")
	attack(t.TempDir(), "--method", "pgd").want(2, "pgd has no use for --calibration")
}
