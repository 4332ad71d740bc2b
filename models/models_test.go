package models_test

import (
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
)

func eachCheckpoint(t *testing.T, test func(t *testing.T, fsys fs.FS)) {
	for _, name := range testmodel.Classifiers {
		t.Run(name, func(t *testing.T) { test(t, testmodel.Fixture(name)) })
	}
	for _, name := range []string{"resnet18", "resnet50"} {
		t.Run(name, func(t *testing.T) { test(t, os.DirFS("../convnet/testdata/"+name)) })
	}
}

// answer returns a model's output and its pooled features for the reference pictures.
func answer(t *testing.T, m nn.Model) (output, pooled nn.Tensor) {
	t.Helper()
	tape := nn.NewTape(t.Context())
	hook := nn.HookFunc(nn.Pooled, func(t *nn.Tape, _ nn.Site, x nn.Tensor) nn.Tensor {
		pooled = t.Keep(x)
		return x
	})
	output = m.Forward(tape, testmodel.Pictures(tape, m.Info().Preprocess), nn.Probe{Hook: hook})
	if err := tape.Err(); err != nil {
		t.Fatal(err)
	}
	return output, pooled
}

func TestSavedModelsOpenUnchanged(t *testing.T) {
	eachCheckpoint(t, func(t *testing.T, fsys fs.FS) {
		for _, precision := range []nn.Precision{nn.F32, nn.BF16, nn.Int8} {
			m := testmodel.Load(t, models.Load, fsys, precision)
			dir := t.TempDir()
			if err := m.Save(dir); err != nil {
				t.Fatal(err)
			}
			saved := testmodel.Load(t, models.Load, os.DirFS(dir), precision)
			want, _ := answer(t, m)
			got, _ := answer(t, saved)
			if saved.Info().ID != m.Info().ID || !slices.Equal(got.Data, want.Data) {
				t.Errorf("%v: %s with %v became %s with %v", precision, m.Info().ID, want.Data, saved.Info().ID, got.Data)
			}
		}
	})
}

func TestCopyTakesANewHead(t *testing.T) {
	eachCheckpoint(t, func(t *testing.T, fsys fs.FS) {
		m := testmodel.Load(t, models.Load, fsys, nn.F32)
		_, pooled := answer(t, m)
		features := pooled.Dim(1)
		// The first class reads the first feature, and the second the last.
		h := &nn.LinearHead{Classes: []string{"a", "b"}, Weight: make([]float32, 2*features), Bias: []float32{0, 1}}
		h.Weight[0], h.Weight[2*features-1] = 1, 1
		copied, err := models.Copy(t.Context(), m, h, nn.LoadOptions{Precision: nn.F32})
		if err != nil {
			t.Fatal(err)
		}
		logits, _ := answer(t, copied)
		want := []float32{pooled.Data[0], pooled.Data[features-1] + 1}
		if diff := cmp.Diff(want, logits.Item(0), cmpopts.EquateApprox(0, 1e-5)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestCopyRefusesAStranger(t *testing.T) {
	hooked := nn.WithHook(testmodel.NewViT(), nn.HookFunc(0, nil))
	if m, err := models.Copy(t.Context(), hooked, nil, nn.LoadOptions{}); err == nil || m != nil {
		t.Errorf("got %v, %v", m, err)
	}
}
