package main

import (
	"path/filepath"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
)

// tintsAndModel returns a folder of three classes, just enough to harden on, and a model that tells them apart.
func tintsAndModel(t *testing.T) (images, model string) {
	images, model = testmodel.Tinted(t, 26, 1), filepath.Join(t.TempDir(), "model")
	invoke(t, "train", "head", "--model", savedModel(t, testmodel.NewViT()), "--lr", "0.02", "--out", model, images).want(0)
	return images, model
}

func TestAHardenedBundleServesEveryCommand(t *testing.T) {
	if testing.Short() {
		t.Skip("it fits and trains")
	}
	images, model := tintsAndModel(t)
	t.Chdir(t.TempDir())
	start, red := savedModel(t, testmodel.NewViT()), filepath.Join(images, "red", "002.png")
	invoke(t, "harden", "--model", model, "--start", start, "--side", "16", "--epochs", "2", "--fpr", "20%",
		"--fit-surrogate", "none", "--out", "hard", images).want(0, "at 20% false alarms", "images are protected")
	report := invoke(t, "harden", "--json", "--bundle", "hard", "--block", "red", "--out", "no-red", images).want(0).objects()[0]
	wantKeys(t, report, "attacked epochs eps held images out protected")

	invoke(t, "check", "--bundle", "no-red", red).want(statusFlagged, "BLOCKED")
	invoke(t, "classify", "--model", filepath.Join("hard", "witness"), red).want(0)
	invoke(t, "explain", "--bundle", "no-red", "--out", "why.png", red).want(0, "BLOCKED")
	invoke(t, "attack", "--bundle", "hard", "--method", "adaptive", "--steps", "2", "--tries", "2", "--out", "attacked", red).want(0)
	invoke(t, "eval", "--bundle", "hard", "--attack", "fgsm", "--out", "report", testmodel.Tinted(t, 3, 2)).want(0, "of 9 clean images")
	invoke(t, "pack", "--bundle", "hard", "--out", "copy").want(0)
	invoke(t, "check", "--bundle", "hard", "--witness", "none", red).want(statusError, "needs its witness")
	invoke(t, "harden", "--out", "other", images).want(statusError, "--model")
}
