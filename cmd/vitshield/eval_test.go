package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/eval/report"
	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/internal/testmodel"
)

func evalArgs(t *testing.T, images int) []string {
	return []string{"eval", "--model", savedModel(t, testmodel.NewViT()), "--mae", savedModel(t, testmodel.NewMAE()),
		"--witness", "none", "--fit-surrogate", "none", "--fit-images", "3", savedImages(t, testmodel.Images(images, 1))}
}

func evalResults(t *testing.T, out string) *eval.Results {
	r, err := jsonfile.OpenPath(filepath.Join(out, report.ResultsName), eval.ReadResults)
	noError(t, err)
	return r
}

func TestEvalRunsItsOwnSuite(t *testing.T) {
	out := filepath.Join(t.TempDir(), "new")
	invoke(t, append(evalArgs(t, 23), "--out", out)...).want(0, "False alarms", "Worst attack", "5% false alarms, not 1%", report.PageName)
	r := evalResults(t, out)
	if len(r.Guards) != 2 || r.Guards[0].Milliseconds == 0 || !slices.ContainsFunc(r.Attacks, func(a eval.AttackResult) bool { return a.Against == "default" && len(a.Retries) == 3 }) {
		t.Errorf("got the detectors %+v, and no adaptive attack with 1, 10 and 100 tries", r.Guards)
	}
}

func TestEvalShardsMerge(t *testing.T) {
	args := append(evalArgs(t, 27), "--timed-images", "0", "--harmless-images", "1", "--defence", "none", "--preset", "default", "--tries", "2",
		"--attack", "pgd:steps=2", "--attack", "adaptive:variant=cw,steps=1,beta-cls=0.1", "--attack", "igo:steps=1,images=1", "--eps", "8/255,32/255")
	whole, merged, parts := t.TempDir(), t.TempDir(), []string{t.TempDir(), t.TempDir()}
	with := func(more ...string) invocation { return invoke(t, slices.Concat(args, more)...) }
	if line := with("--out", whole, "--json").want(0).objects(); len(line) != 1 || line[0]["fpr"] != 0.05 {
		t.Errorf("got %v", line)
	}
	with("--out", parts[0], "--shard", "1/2").want(0, "--merge")
	with("--out", parts[1], "--shard", "2/2").want(0)
	with("--out", merged, "--merge", parts[0], "--merge", filepath.Join(parts[1], eval.WorkName)).want(0)
	for _, name := range []string{report.ResultsName, report.PageName} {
		want, err := os.ReadFile(filepath.Join(whole, name))
		noError(t, err)
		got, err := os.ReadFile(filepath.Join(merged, name))
		noError(t, err)
		if diff := cmp.Diff(string(want), string(got)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	if redone, _ := filepath.Glob(filepath.Join(merged, eval.WorkName, "??")); len(redone) > 0 || len(evalResults(t, merged).Attacks) != 4 {
		t.Errorf("the merge did work of its own in %d folders, or lacks an attack", len(redone))
	}
	with("--out", whole).want(0) // it may replace its own files
}

func TestEvalMeasuresADeployedGuardAsItStands(t *testing.T) {
	bundle, flags := filepath.Join(t.TempDir(), "bundle"), calibratedFlags(t, "5%")
	invoke(t, append([]string{"pack", "--out", bundle}, flags...)...).want(0)
	for _, guard := range [][]string{flags, {"--bundle", bundle}} {
		out := t.TempDir()
		invoke(t, append([]string{"eval", "--attack", "fgsm", "--out", out, savedImages(t, testmodel.Images(2, 3))}, guard...)...).want(0, "of 2 clean")
		if r := evalResults(t, out); len(r.Guards) != 1 || !r.Guards[0].Deployed || r.Rates[0] != 0.05 || len(r.Images.Calibration) > 0 {
			t.Errorf("%v: measured %+v at %v, on %+v", guard, r.Guards, r.Rates, r.Images)
		}
	}
}

func TestEvalsReportCanBeForwarded(t *testing.T) {
	flags, out := calibratedFlags(t, "5%"), t.TempDir()
	rivals := []string{savedModel(t, testmodel.NewViT()), savedModel(t, testmodel.NewViT())}
	args := append(flags, "--out", out, savedImages(t, testmodel.Images(3, 3)), "--defence", "model:name="+rivals[0],
		"--attack", "pgd:eps=64/255,surrogate="+rivals[0], "--attack", "pgd:eps=64/255,surrogate="+rivals[1])
	files := func(more ...string) string {
		invoke(t, slices.Concat([]string{"eval"}, args, more)...).want(0)
		page, errPage := os.ReadFile(filepath.Join(out, report.PageName))
		results, errResults := os.ReadFile(filepath.Join(out, report.ResultsName))
		noError(t, errors.Join(errPage, errResults))
		return string(page) + string(results)
	}
	if text := files(); strings.Contains(text, filepath.Base(filepath.Dir(out))) || strings.Contains(text, "image/png") {
		t.Error("the report holds an absolute path or a picture")
	}
	if !strings.Contains(files("--examples"), "image/png") {
		t.Error("--examples shows no picture")
	}
}

func TestEvalRefusals(t *testing.T) {
	args, taken := evalArgs(t, 5), t.TempDir()
	noError(t, os.WriteFile(filepath.Join(taken, report.PageName), []byte("mine"), 0o600))
	for want, more := range map[string][]string{
		"too few different images": {},
		"won't replace":            {"--out", taken},
		"within the input":         {"--out", filepath.Join(args[len(args)-1], "report")},
		"i/n":                      {"--shard", "0/2"},
		"nowhere":                  {"--merge", "nowhere", "--fpr", "50%"},
		"unknown kind":             {"--attack", "magic"},
		"write 8/255":              {"--attack", "pgd:eps=8"},
		`no setting "patches"`:     {"--attack", "pgd:patches=2"},
		`no setting "model"`:       {"--attack", "pgd:model=other"},
		"--eps needs":              {"--attack", "cw", "--eps", "2/255"},
		"not among the detectors":  {"--attack", "adaptive:against=lid"},
		"--preset can't join":      {"--preset", "default", "--detector", "lid"},
		"unicorn":                  {"--block", "unicorn"},
		"name its file":            {"--defence", "shield"},
		"needs a detector":         {"--detector", "none"},
	} {
		invoke(t, slices.Concat(args, []string{"--out", t.TempDir()}, more)...).want(statusError, want)
	}
}

func TestEvalPutsAShieldOnTheModelOrBesideIt(t *testing.T) {
	args, out, shield := evalArgs(t, 25), t.TempDir(), filepath.Join(t.TempDir(), "tiny.shield")
	invoke(t, "shield", "fit", "--rule", "union", "--model", args[2], "--method", "fgsm", "--eps", "64/255", "--out", shield, savedImages(t, testmodel.Images(4, 2))).want(0)
	args = append(args, "--out", out, "--attack", "fgsm", "--preset", "default", "--tries", "1")
	invoke(t, slices.Concat(args, []string{"--defence", "shield:file=" + shield, "--defence", "shield:random=1,file=" + shield})...).want(0)
	beside := evalResults(t, out)
	invoke(t, slices.Concat(args, []string{"--shield", shield})...).want(0)
	if on := evalResults(t, out); on.Settings.Hooks == "" || beside.Settings.Hooks != "" || beside.Defences[0].Settings == beside.Defences[1].Settings {
		t.Errorf("the hooks are %q with --shield and %q without, and the defences %+v", on.Settings.Hooks, beside.Settings.Hooks, beside.Defences)
	}
}
