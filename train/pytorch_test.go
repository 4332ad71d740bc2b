package train_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/train"
	"github.com/vitshield/vitshield/weights"
)

var f32 = nn.LoadOptions{Precision: nn.F32}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(tb testing.TB, name string) nn.Model {
	return must(vitshield.OpenModel(tb.Context(), vitshield.Options{Model: name, Precision: nn.F32}))
}

func openFile(t *testing.T, fsys fs.FS, name string) *weights.Checkpoint {
	file := must(weights.OpenFile(fsys, name))
	t.Cleanup(func() { file.Close() })
	return file
}

// read returns a tensor's first n values, or all of them if it has fewer.
func read(t *testing.T, file *weights.Checkpoint, name string, n int) []float32 {
	shape, _ := file.Shape(name)
	size := 1
	for _, d := range shape {
		size *= d
	}
	values := make([]float32, min(n, size))
	if err := file.Read(name, 0, values); err != nil {
		t.Fatal(err)
	}
	return values
}

func wantClose(t *testing.T, what string, want, got []float32, margin float64) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, margin)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func logits(t *testing.T, m nn.Model, samples []dataset.Sample) (all []float32) {
	tape := nn.NewTape(t.Context())
	for _, s := range samples {
		all = append(all, m.Forward(tape, tape.Input(must(s.Open()), m.Info().Preprocess), nn.Probe{}).Data...)
	}
	return all
}

func fixtureData(classes []string) train.Data {
	samples, _, err := dataset.List([]string{"testdata/images"}, dataset.Options{Labels: true, Classes: classes})
	return train.Data{Train: must(samples, err), Classes: classes}
}

// The reference is made by scripts/fixtures/training.py. A step moves a weight by about 1e-3.
func TestTenStepsMatchPyTorch(t *testing.T) {
	for name, folder := range map[string]string{"vit": "./testdata/vit", "resnet": "../convnet/testdata/resnet18"} {
		t.Run(name, func(t *testing.T) {
			start, o := open(t, folder), train.DefaultClassifierOptions()
			d := fixtureData(start.Info().Classes)
			var losses []float32
			o.Precision, o.Epochs, o.Batch, o.Chunk, o.Warmup, o.Adam.Rate, o.Adam.Decay = nn.F32, 10, 6, 4, 0.2, 1e-3, 0.5
			o.Progress = func(p nn.Progress) { losses = append(losses, float32(p.Loss)) }
			m, dir := must(train.Classifier(t.Context(), start, d, o)), t.TempDir()
			if err := m.Save(dir); err != nil {
				t.Fatal(err)
			}
			want, got := openFile(t, os.DirFS("testdata"), name+"-steps.safetensors"), openFile(t, os.DirFS(dir), weights.FileName)
			wantClose(t, "losses", read(t, want, "losses", 10), losses, 1e-4)
			wantClose(t, "logits", read(t, want, "logits", 30), logits(t, m, d.Train), 1e-3)
			for _, tensor := range slices.DeleteFunc(want.Names(), func(n string) bool { return n == "losses" || n == "logits" }) {
				wantClose(t, tensor, read(t, want, tensor, 16), read(t, got, tensor, 16), 5e-5)
			}
		})
	}
}

// Run scripts/fixtures/training.py --compare on the folders first.
func TestSavedFolderMatchesPython(t *testing.T) {
	folders := filepath.SplitList(os.Getenv("VITSHIELD_TEST_TRAINED"))
	if len(folders) == 0 {
		t.Skip("VITSHIELD_TEST_TRAINED lists no checkpoint folders")
	}
	first := fixtureData(make([]string, 5)).Train[:1]
	for _, folder := range folders {
		python := openFile(t, os.DirFS(filepath.Dir(folder)), filepath.Base(folder)+".python.safetensors")
		var got []float32
		if classes := python.Metadata()["classes"]; classes != "" {
			m := open(t, folder)
			if got = logits(t, m, first); classes != strings.Join(m.Info().Classes, "\n") {
				t.Errorf("%s has the classes %q in Python", folder, classes)
			}
		} else {
			m, tape := must(mae.Load(t.Context(), os.DirFS(folder), f32)), nn.NewTape(t.Context())
			masks := m.RandomMasks(tape, 1, m.Config().MaskRatio)
			slices.Sort(masks.Order)
			got = m.Predict(tape, tape.Input(must(first[0].Open()), m.Config().Preprocess), masks).Data
		}
		wantClose(t, folder, read(t, python, "output", len(got)+1), got, 1e-3)
	}
}
