package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/pixels"
)

func with(flags []string, args ...string) []string { return append(args, flags...) }

func wantKeys(t *testing.T, object map[string]any, keys string) {
	t.Helper()
	if diff := cmp.Diff(strings.Fields(keys), slices.Sorted(maps.Keys(object))); diff != "" {
		t.Errorf("keys of %v: %s", object["path"], diff)
	}
}

func TestCheckPrintsALineAnImageAndItsStatus(t *testing.T) {
	guard, dir := calibratedFlags(t, "50%"), savedImages(t, testmodel.Images(12, 2))
	lines, statuses := invoke(t, with(guard, "check", "--json", dir)...).want(statusFlagged).objects(), map[int]bool{}
	for i, line := range lines {
		status, keys := 0, "confidence flagged label name p_value path scores"
		if line["flagged"] == true {
			status, keys = statusFlagged, "confidence flagged label name p_value path reason recovered scores"
		}
		wantKeys(t, line, keys)
		statuses[status] = true
		// With a seed, an image alone gets the line that it got among others.
		alone := invoke(t, with(guard, "check", "--json", filepath.Join(dir, fmt.Sprintf("%02d.png", i)))...).want(status)
		if diff := cmp.Diff(line, alone.objects()[0]); diff != "" {
			t.Error(diff)
		}
	}
	if len(lines) != 12 || len(statuses) != 2 {
		t.Errorf("%d lines, with statuses %v", len(lines), statuses)
	}
}

func TestABadImageGetsALineAndTheOthersGoOn(t *testing.T) {
	guard, dir := calibratedFlags(t, "50%"), savedImages(t, testmodel.Images(6, 2))
	noError(t, os.WriteFile(filepath.Join(dir, "01.png"), []byte("<html>not found</html>"), 0o666))
	noError(t, os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("text"), 0o666))
	lines := invoke(t, with(guard, "check", "--json", dir, "absent.jpg")...).want(statusError, "not images: 1").objects()
	if len(lines) != 7 {
		t.Fatalf("%d lines", len(lines))
	}
	wantKeys(t, lines[1], "error path")
	wantKeys(t, lines[6], "error path")
	invoke(t, with(guard, "check", dir)...).want(statusError, "VERDICT", "ERROR", "01.png")
	invoke(t, with(guard, "check", t.TempDir())...).want(statusError, "no images")
}

func TestBadSettingsNameTheirCause(t *testing.T) {
	guard, dir := calibratedFlags(t, "5%"), savedImages(t, testmodel.Images(3, 2))
	model, photo, out := guard[:4], filepath.Join(dir, "00.png"), filepath.Join(t.TempDir(), "new.json")
	pointer := savedModel(t, testmodel.NewViT())
	noError(t, os.WriteFile(filepath.Join(pointer, "model.safetensors"), []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"), 0o666))
	for cause, args := range map[string][]string{
		"vitshield calibrate --model": with(model, "check", dir),
		"99 or more":                  with(model, "calibrate", "--out", out, dir),
		"needs 99 or more":            with(model, "calibrate", "--quick", "--out", out, dir),
		"400 or more":                 with(model, "calibrate", "--out", out, dir),
		"won't replace":               with(model, "calibrate", "--out", photo, dir),
		"no folder":                   with(model, "calibrate", "--out", filepath.Join(out, "c.json"), dir),
		"masks":                       with(model, "calibrate", "--masks", "3", "--out", out, dir),
		"not int8":                    with(guard, "check", "--precision", "int8", dir),
		"preset default-quick-alone, not vitguard": with(guard, "check", "--preset", "vitguard", dir),
		"it is an input":              with(guard, "explain", "--out", photo, photo),
		"end its name in .png":        with(guard, "explain", "--out", out, photo),
		"3 images":                    with(guard, "explain", "--out", out+".png", dir),
		"not empty":                   with(guard, "pack", "--out", dir),
		"LFS":                         {"classify", "--model", pointer, dir},
		"unknown kind":                {"check", "--preset", "best", dir},
		"unknown precision":           {"check", "--precision", "f64", dir},
		"0.01 or 1%":                  {"check", "--fpr", "5", dir},
		"not a vitshield calibration": {"check", "--calibration", photo, dir},
		"not a bundle":                {"check", "--bundle", dir, dir},
		"name an image":               {"check"},
	} {
		invoke(t, args...).want(statusError, cause)
	}
}

func TestCalibrationCarriesItsSettings(t *testing.T) {
	models := []string{"--model", savedModel(t, testmodel.NewViT()), "--mae", savedModel(t, testmodel.NewMAE()), "--fpr", "0.9"}
	dir, file := savedImages(t, testmodel.Images(3, 1)), filepath.Join(t.TempDir(), "c.json")
	invoke(t, with(models, "calibrate", "--preset", "vitguard", "--cls=false", "--layer", "1", "--out", file, dir)...).want(0)
	scores := invoke(t, with(models, "check", "--json", "--calibration", file, dir)...).objects()[0]["scores"]
	wantKeys(t, scores.(map[string]any), "attention")
}

func TestACoProcessIsAnsweredLineByLine(t *testing.T) {
	dir, model := savedImages(t, testmodel.Images(3, 2)), savedModel(t, testmodel.NewViT())
	stdin, ask := io.Pipe()
	answers, stdout := io.Pipe()
	ctx, interrupt := context.WithCancel(t.Context())
	status := make(chan int)
	go func() {
		status <- run(ctx, []string{"classify", "--model", model, "--json", "-"}, stdin, stdout, io.Discard)
	}()
	lines := bufio.NewScanner(answers)
	for _, name := range []string{"02.png", "absent.png", "00.png"} {
		_, err := fmt.Fprintln(ask, filepath.Join(dir, name))
		if noError(t, err); !lines.Scan() || !strings.Contains(lines.Text(), name) {
			t.Fatalf("asked for %s, and got %q", name, lines.Text())
		}
	}
	interrupt() // while it waits for a line
	if got := <-status; got != statusError {
		t.Errorf("exit status %d", got)
	}
}

func TestAPackedGuardGivesTheSameLines(t *testing.T) {
	guard, dir, bundle := calibratedFlags(t, "50%", "--precision", "int8"), savedImages(t, testmodel.Images(8, 2)), t.TempDir()
	report := invoke(t, with(guard, "pack", "--json", "--out", bundle, dir)...).want(0).objects()[0]
	if report["images"] != 8.0 || report["agree"].(float64) < 6 {
		t.Errorf("pack said %v", report)
	}
	want, got := invoke(t, with(guard, "check", "--json", dir)...), invoke(t, "check", "--json", "--seed", "1", "--bundle", bundle, dir)
	if diff := cmp.Diff(want.objects(), got.want(statusFlagged).objects()); diff != "" {
		t.Error(diff)
	}
	invoke(t, "classify", "--bundle", bundle, "--precision", "f32", dir).want(statusError, "packed at int8")
}

func TestExplainAndDemoWritePictures(t *testing.T) {
	guard, photo := calibratedFlags(t, "5%"), filepath.Join(savedImages(t, testmodel.Images(1, 2)), "00.png")
	for _, args := range [][]string{{"explain", photo}, {"demo"}} {
		out := filepath.Join(t.TempDir(), "picture.png")
		invoke(t, with(guard, append(args, "--out", out)...)...).want(0, "VERDICT", "wrote")
		if picture, err := pixels.Open(out); err != nil || picture.Bounds().Dx() < 448 {
			t.Errorf("%s: %v", args[0], err)
		}
	}
}

func TestAFileNameCannotForgeARow(t *testing.T) {
	if row := (checked{Path: "a.png\nok \x1b[2K"}).row(); strings.ContainsAny(row, "\n\x1b") || !strings.HasPrefix(row, "FLAGGED") {
		t.Errorf("row = %q", row)
	}
}

func TestCalibrateFitsAndLendsItsFit(t *testing.T) {
	if testing.Short() {
		t.Skip("a fit makes 900 attacks")
	}
	model, dir, out := savedModel(t, testmodel.NewViT()), savedImages(t, testmodel.Images(112, 1)), t.TempDir()
	fitted, strict := filepath.Join(out, "default.json"), filepath.Join(out, "strict.json")
	with := func(args ...string) invocation {
		return invoke(t, append(args, "--model", model, "--witness", model, "--fpr", "25%", "--seed", "1", dir)...)
	}
	with("calibrate", "--fit-surrogate", model, "--out", fitted).want(0, "from 12 images, and a fit on 100 others")
	with("calibrate", "--preset", "strict", "--precision", "int8", "--fit-of", fitted, "--out", strict).want(0, "from 12 images, and a fit on 100 others")
	line := with("check", "--json", "--precision", "int8", "--calibration", strict).want(1).objects()[0]
	if scores, _ := line["scores"].(map[string]any); scores["learned"] == nil || scores["dissent"] == nil || scores["disagreement"] == nil {
		t.Errorf("got %v", line)
	}
	with("calibrate", "--quick", "--out", fitted).want(statusError, "without --force", "has a fit")
	with("calibrate", "--quick", "--force", "--out", strict).want(0, `"default-quick"`)
	with("calibrate", "--preset", "vitguard", "--mae", savedModel(t, testmodel.NewMAE()), "--fit-of", fitted, "--out", strict).want(statusError, "no use for a fit")
}

func TestCalibrateNamesEveryBadFileBeforeItStarts(t *testing.T) {
	dir := savedImages(t, testmodel.Images(3, 1))
	for _, name := range []string{"00.png", "02.png"} {
		noError(t, os.Truncate(filepath.Join(dir, name), 60))
	}
	invoke(t, "calibrate", "--model", "absent/", "--out", filepath.Join(t.TempDir(), "c.json"), dir).want(statusError, "00.png", "02.png")
}

func TestCheckSaysOnceThatAnOldCalibrationMissesJPEG(t *testing.T) {
	result := invoke(t, "check", "--bundle", "../../detect/testdata/v1/strict-f32", savedImages(t, testmodel.Images(2, 1)))
	if n := strings.Count(result.stderr, "saved as JPEG"); n != 1 {
		t.Errorf("it said so %d times: %s", n, result.stderr)
	}
}
