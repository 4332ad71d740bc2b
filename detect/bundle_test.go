package detect_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
)

const tinyResNet = "../convnet/testdata/resnet50"

func savedBundle(t *testing.T, preset string, p nn.Precision) (*detect.Bundle, string) {
	painter := testmodel.NewMAE()
	m := detect.Models{Classifier: atPrecision(t, p), MAE: must(mae.New(t.Context(), painter.Config(), painter.Params(), nn.LoadOptions{Precision: p}))}
	m.Witness = m.Classifier
	b, dir := &detect.Bundle{Models: m, Calibration: calibrate(t, preset, m), FPR: testRate}, filepath.Join(t.TempDir(), "bundle")
	if err := b.Save(dir); err != nil {
		t.Fatal(err)
	}
	return b, dir
}

func TestABundleGivesTheSameVerdicts(t *testing.T) {
	for _, preset := range detect.PresetNames() {
		for _, p := range []nn.Precision{nn.F32, nn.BF16, nn.Int8} {
			b, dir := savedBundle(t, preset, p)
			want := verdicts(t, must(b.Guard(detect.Options{})))
			for _, root := range []string{dir, filepath.Dir(dir)} {
				if diff := cmp.Diff(want, verdicts(t, must(detect.Open(os.DirFS(root))))); diff != "" {
					t.Errorf("%s at %v: %s", preset, p, diff)
				}
			}
		}
	}
}

func TestADamagedBundleIsRefused(t *testing.T) {
	for _, c := range []struct {
		file, cause string
		edit        func([]byte) []byte
	}{
		{"model/model.safetensors", "damaged", func(b []byte) []byte { b[len(b)-4] ^= 1; return b }},
		{"model/model.safetensors", "model.safetensors", func(b []byte) []byte { return b[:len(b)/2] }},
		{"calibration.json", "calibration.json", func([]byte) []byte { return nil }},
		{"bundle.json", "version 3", func([]byte) []byte { return []byte(`{"format": "vitshield bundle", "version": 3}`) }},
		{"witness/model.safetensors", "another witness", func(b []byte) []byte { b[len(b)-4] ^= 1; return b }},
		{"model/config.json", "checksum", func(b []byte) []byte { return bytes.Replace(b, []byte(`"0": "`), []byte(`"0": "not `), 1) }},
		{"bundle.json", "lacks", func([]byte) []byte { return []byte(`{"format": "vitshield bundle", "version": 1}`) }},
	} {
		_, dir := savedBundle(t, "default", nn.Int8)
		path := filepath.Join(dir, c.file)
		if err := os.WriteFile(path, c.edit(must(os.ReadFile(path))), 0o666); err != nil {
			t.Fatal(err)
		}
		_, err := detect.Open(os.DirFS(dir))
		wantError(t, err, c.cause)
	}
	_, err := detect.Open(os.DirFS(t.TempDir()))
	wantError(t, err, "not a bundle")
}

func TestABundleHoldsAResNet(t *testing.T) {
	m := detect.Models{Classifier: must(models.Load(t.Context(), os.DirFS(tinyResNet), nn.LoadOptions{Precision: nn.Int8}))}
	b, dir := &detect.Bundle{Models: m, Calibration: calibrate(t, "regrid", m), FPR: testRate}, t.TempDir()
	if err := b.Save(dir); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(verdicts(t, must(b.Guard(detect.Options{}))), verdicts(t, must(detect.Open(os.DirFS(dir))))); diff != "" {
		t.Error(diff)
	}
}
