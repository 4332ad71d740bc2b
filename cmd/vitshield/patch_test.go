package main

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
)

func TestThePatchPresetServesEveryCommand(t *testing.T) {
	guard := calibratedFlags(t, "5%", "--preset=patch", "--patch-size=6")
	one, many := savedImages(t, testmodel.Images(1, 2)), savedImages(t, testmodel.Images(25, 3))
	out := func(name string) string { return "--out=" + filepath.Join(t.TempDir(), name) }

	invoke(t, with(guard, "check", "--json", one)...).want(0, `"masks"`)
	invoke(t, with(guard, "explain", out("why.png"), one)...).want(0)
	invoke(t, with(guard, "attack", "--method=adaptive", "--steps=2", out("attacked"), one)...).want(0)
	bundle := filepath.Join(t.TempDir(), "bundle")
	invoke(t, with(guard, "pack", "--out", bundle)...).want(0)
	invoke(t, "check", "--bundle", bundle, "--patch-size=5", one).want(0)
	invoke(t, "check", "--bundle", bundle, "--patch-size=7", one).want(statusError, "up to 6 pixels")

	guard = guard[:slices.Index(guard, "--calibration")]
	invoke(t, with(guard, "eval", "--attack=fgsm", out("report"), many)...).want(0, "Guaranteed", "any patch of 6×6")
	invoke(t, with(calibratedFlags(t, "5%"), "check", "--patch-size=6", one)...).want(statusError, "the preset patch")
}
