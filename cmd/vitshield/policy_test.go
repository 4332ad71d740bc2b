package main

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
)

func TestAPolicyBlocksAndIsPackedWithTheGuard(t *testing.T) {
	guard, dir := calibratedFlags(t, "5%"), savedImages(t, testmodel.Images(1, 2))
	plain := invoke(t, with(guard, "check", "--json", dir)...).want(0).objects()[0]
	name := plain["name"].(string)

	lax := invoke(t, with(guard, "check", "--json", "--block", name, "--block-at", "0.999", "--top", "3", dir)...).want(0).objects()[0]
	wantKeys(t, lax, "blocked confidence flagged label name p_value path scores top")
	if lax["blocked"] != false || len(lax["top"].([]any)) != 3 {
		t.Errorf("got %v", lax)
	}

	bundle := filepath.Join(t.TempDir(), "bundle")
	invoke(t, with(guard, "pack", "--block", name, "--block-at", "10%", "--out", bundle)...).want(0)
	invoke(t, "check", "--bundle", bundle, dir).want(statusFlagged, "BLOCKED")
	line := invoke(t, "check", "--json", "--bundle", bundle, dir).want(statusFlagged).objects()[0]
	if line["blocked"] != true || line["reason"] != "class" {
		t.Errorf("got %v", line)
	}
	invoke(t, "explain", "--bundle", bundle, "--out", filepath.Join(t.TempDir(), "why.png"), dir).want(0, "BLOCKED")

	invoke(t, with(guard, "check", "--block", "unicorn", dir)...).want(statusError, "unicorn")
	invoke(t, with(guard, "check", "--block-at", "0.2", dir)...).want(statusError, "no class to block")
}

func TestACalibrationRemembersItsPolicy(t *testing.T) {
	guard := calibratedFlags(t, "50%", "--block=truck")
	guard = slices.DeleteFunc(guard, func(flag string) bool { return flag == "--block=truck" })
	lines := invoke(t, with(guard, "check", "--json", savedImages(t, testmodel.Images(1, 2)))...).objects()
	if lines[0]["blocked"] == nil {
		t.Errorf("got %v", lines[0])
	}
}
