package main

import (
	"image"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
)

func TestEveryCommandKeepsToMaxPixels(t *testing.T) {
	model := []string{"--model", savedModel(t, testmodel.NewViT())}
	guard := calibratedFlags(t, "25%")
	dir := savedImages(t, testmodel.Images(19, 1))
	out := func(name string) []string { return []string{"--out", filepath.Join(t.TempDir(), name)} }
	for _, args := range [][]string{
		slices.Concat([]string{"classify", dir}, model),
		slices.Concat([]string{"check", dir}, guard),
		slices.Concat([]string{"explain", filepath.Join(dir, "00.png")}, guard, out("a.png")),
		slices.Concat([]string{"calibrate", dir, "--quick", "--fpr", "25%"}, model, out("a.json")),
		slices.Concat([]string{"pack", dir}, guard, out("bundle")),
		slices.Concat([]string{"attack", dir}, model, out("attacked")),
		slices.Concat(evalArgs(t, 23), out("report")),
		slices.Concat([]string{"shield", "fit", dir}, model, out("a.json")),
		slices.Concat([]string{"train", "head", petFolders(t)}, model, out("head")),
	} {
		invoke(t, append(args, "--max-pixels", "15")...).want(statusError, "over the limit of 15 pixels")
	}
}

func TestLimitsOutOfRangeAreRefused(t *testing.T) {
	for flag, want := range map[string]string{
		"--max-pixels=0": "positive", "--max-pixels=-1": "between", "--max-pixels=250000001": "between", "--max-memory=0": "positive",
	} {
		invoke(t, "classify", flag, "a.png").want(statusError, want)
	}
}

func TestAPanicCostsOnlyItsOwnLine(t *testing.T) {
	var stdout strings.Builder
	a := &app{stdin: strings.NewReader(""), stdout: &stdout, stderr: &strings.Builder{}, json: true}
	job := imageJob[classified]{answer: func(_ *nn.Tape, s dataset.Sample, _ image.Image) (classified, error) {
		if s.Name == "01.png" {
			panic("a bug")
		}
		return classified{Path: s.Path}, nil
	}}
	noError(t, eachImage(t.Context(), a, []string{savedImages(t, testmodel.Images(3, 1))}, job))
	lines := invocation{t: t, status: a.status, stdout: stdout.String()}.want(statusError, "a bug").objects()
	if len(lines) != 3 || lines[0]["error"] != nil || lines[2]["error"] != nil {
		t.Errorf("the lines are %v", lines)
	}
}
