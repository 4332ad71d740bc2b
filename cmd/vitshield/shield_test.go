package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/neuroshield"
	"github.com/vitshield/vitshield/nn"
)

// A shieldBench is the tiny model, some clean images, and the same after an attack.
type shieldBench struct {
	t                      *testing.T
	model, clean, attacked string
}

func newShieldBench(t *testing.T) shieldBench {
	b := shieldBench{t, savedModel(t, testmodel.NewViT()), savedImages(t, testmodel.Images(6, 1)), filepath.Join(t.TempDir(), "attacked")}
	invoke(t, "attack", "--model", b.model, "--eps", "1/255", "--at", "input", "--out", b.attacked, b.clean).want(0)
	return b
}

func (b shieldBench) shield(command string, args ...string) invocation {
	return invoke(b.t, append([]string{"shield", command, "--model", b.model}, args...)...)
}

func (b shieldBench) out(name string) string { return filepath.Join(b.t.TempDir(), name) }

func TestShieldFitMakesOrReadsTheSamePairs(t *testing.T) {
	b := newShieldBench(t)
	made, read := b.out("made.shield"), b.out("read.shield")
	b.shield("fit", "--rule", "union", "--out", made, b.clean).want(0, "from 4 pairs", "2 HELD OUT", "without the shield  100.0%")
	report := b.shield("fit", "--percent", "0.5", "--json", "--adversarial", b.attacked, "--out", read, b.clean).want(0).objects()[0]
	first, err := neuroshield.Open(made)
	noError(t, err)
	second, err := neuroshield.Open(read)
	noError(t, err)
	if first.String() != second.String() || report["density"] != first.Density() || report["shielded"].(map[string]any)["pairs"] != 2.0 {
		t.Errorf("made %v and read %v: %v", first, second, report)
	}

	var names []any
	for _, line := range b.shield("compare", "--json", "--with", made, "--random", "--jpeg", "50", "--smoothing", "0.1", "--draws", "11",
		"--rival", b.model, b.attacked).want(0).objects() {
		names = append(names, line["defence"])
	}
	if diff := cmp.Diff([]any{"none", made, "random like " + made, "jpeg 50", "smoothing 0.1", b.model}, names); diff != "" {
		t.Error(diff)
	}
	b.shield("compare", b.clean).want(2, "no true label")
	b.shield("fit", "--shield", made, "--out", read, b.clean).want(2, "has a shield already")
}

func TestShieldFitSaysWhenNoneHelpsAndKeepsAnEarlierShield(t *testing.T) {
	b := newShieldBench(t)
	out := b.out("a.shield")
	hopeless := []string{"--eps", "64/255", "--max-loss", "0", "--out", out, b.clean}
	b.shield("fit", "--rule", "union", "--out", out, b.clean).want(0)
	b.shield("fit", hopeless...).want(2, "stays as it is")
	b.shield("fit", append(hopeless, "--force")...).want(0, "resuming", "NO SHIELD HELPS")
	bare := invoke(t, "classify", "--model", b.model, b.clean).want(0)
	shielded := invoke(t, "classify", "--model", b.model, "--shield", out, b.clean).want(0)
	if left, _ := os.ReadDir(filepath.Dir(out)); bare.stdout != shielded.stdout || len(left) != 1 {
		t.Errorf("the folder holds %v, and the answers went from\n%s to\n%s", left, bare.stdout, shielded.stdout)
	}
}

func TestShieldFitRefusesBadInput(t *testing.T) {
	b := newShieldBench(t)
	out, image := b.out("a.shield"), filepath.Join(b.clean, "00.png")
	for text, args := range map[string][]string{
		"won't replace":     {"--out", image, b.clean},
		"there are none":    {"--hold-out", "0", b.clean},
		"one setting":       {"--max-loss", "5", "--alpha", "0", b.clean},
		"too few":           {image},
		"layers 0 to 2":     {"--layers", "0,2-3", b.clean},
		"rising range":      {"--layers", "2-1", b.clean},
		"unknown site":      {"--sites", "qkv,gelu", b.clean},
		"choose from union": {"--rule", "best", b.clean},
		"--pairs must":      {"--pairs", "0", b.clean},
		"ready made":        {"--adversarial", b.attacked, "--eps", "2/255", b.clean},
		"01.png has no":     {"--adversarial", filepath.Join(b.attacked, "00.png"), b.clean},
		"in doubt":          {"--adversarial", b.attacked, b.clean, savedImages(t, testmodel.Images(1, 2))},
		"same as the clean": {"--adversarial", b.clean, b.clean},
	} {
		b.shield("fit", append([]string{"--out", out}, args...)...).want(2, text)
	}
	if _, err := os.Stat(out); err == nil {
		t.Error("a failed run left a shield")
	}
}

func TestShieldAnalyzeAndSweepFillTheirFolders(t *testing.T) {
	b := newShieldBench(t)
	analysis, sweep := b.out("analysis"), b.out("sweep")
	b.shield("analyze", "--method", "igo", "--steps", "2", "--pairs", "2", "--out", analysis, b.clean).want(0, "from 2 pairs")
	b.shield("analyze", "--out", analysis, b.clean).want(2, analysis)
	lines := b.shield("sweep", "--json", "--adversarial", b.attacked, "--percents", "5", "--alphas", "0", "--out", sweep, b.clean).want(0).objects()
	for file, rows := range map[string]int{
		analysis + "/cls": 3, analysis + "/tokens": 3 * 3 * 11, analysis + "/neurons": 3 * 4 * 4, sweep + "/sweep": len(lines),
	} {
		table, err := os.ReadFile(file + ".csv")
		noError(t, err)
		if got := strings.Count(string(table), "\n") - 1; got != rows || strings.Contains(string(table), "NaN") {
			t.Errorf("%s has %d rows, want %d:\n%s", file, got, rows, table)
		}
		_, err = os.Stat(file + ".png")
		noError(t, err)
	}
	if len(lines) != 1+4+4 {
		t.Errorf("the sweep has %d lines", len(lines))
	}
}

func TestShieldCertify(t *testing.T) {
	b := newShieldBench(t)
	line := b.shield("certify", "--json", "--sigma", "0.001", "--draws", "20", filepath.Join(b.clean, "00.png")).want(0).objects()[0]
	if radius := line["radius"].(float64); line["abstained"] != false || radius < 0.00054 || radius > 0.00055 { // σ·Φ⁻¹(0.001^(1/20))
		t.Errorf("got %v", line)
	}
	b.shield("certify", "--draws", "5", b.clean).want(2, "always abstain")
}

func TestShieldCommandsNoticeLabelsThatCountFromOne(t *testing.T) {
	model := testmodel.NewViT()
	photos := labelledBy(t, model, 12)
	table, err := os.ReadFile(filepath.Join(photos, "labels.csv"))
	noError(t, err)
	table = regexp.MustCompile(`,\d`).ReplaceAllFunc(table, func(label []byte) []byte {
		return []byte{',', min(label[1]+1, '9')}
	})
	noError(t, os.WriteFile(filepath.Join(photos, "labels.csv"), table, 0o600))
	b := shieldBench{t: t, model: savedModel(t, model)}
	b.shield("compare", photos).want(2, "from 1")
	b.shield("fit", "--out", b.out("a"), photos).want(2, "from 1")
	invoke(t, "train", "classifier", "--keep-classes", "--model", b.model, "--out", b.out("a"), photos).want(2, "from 1")
}

func TestCertifyStopsAtLabelsThatCountFromOne(t *testing.T) {
	model, images := testmodel.NewViT(), testmodel.Images(20, 1)
	table := "file,label\n"
	for i, img := range images {
		answer, err := nn.Classify(nn.NewTape(t.Context()), model, img)
		noError(t, err)
		table += fmt.Sprintf("%02d.png,%d\n", i, min(answer.Label+1, 9))
	}
	dir := savedImages(t, images)
	noError(t, os.WriteFile(filepath.Join(dir, "labels.csv"), []byte(table), 0o600))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	invoke(t, "shield", "certify", "--model", savedModel(t, model), "--sigma", "0.001", "--draws", "20", dir).
		want(statusError, "count from 1")
}
