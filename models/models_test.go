package models_test

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
)

var fixtures = slices.Concat(testmodel.Classifiers, testmodel.Staged)

func eachCheckpoint(t *testing.T, test func(t *testing.T, fsys fs.FS)) {
	for _, name := range fixtures {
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

func TestSaveKeepsBehaviourAndID(t *testing.T) {
	eachCheckpoint(t, func(t *testing.T, fsys fs.FS) {
		for _, precision := range []nn.Precision{nn.F32, nn.BF16, nn.Int8} {
			m := testmodel.Load(t, models.Load, fsys, precision)
			dir := testmodel.SaveDir(t, precision, path.Base(t.Name()))
			if err := m.Save(dir); err != nil {
				t.Fatal(err)
			}
			saved := testmodel.Load(t, models.Load, os.DirFS(dir), precision)
			if diff := cmp.Diff(m.Info(), saved.Info(), cmpopts.IgnoreFields(nn.Info{}, "Head")); diff != "" {
				t.Errorf("%v:\n%s", precision, diff)
			}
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
		dir := testmodel.SaveDir(t, nn.F32, path.Base(t.Name())+"-new-head")
		if err := copied.Save(dir); err != nil {
			t.Fatal(err)
		}
		saved, _ := answer(t, testmodel.Load(t, models.Load, os.DirFS(dir), nn.F32))
		if !slices.Equal(saved.Data, logits.Data) || copied.Info().MultiLabel {
			t.Errorf("the logits %v were saved as %v, by %+v", logits.Data, saved.Data, copied.Info())
		}
	})
}

func TestWarmPassesAllocateNothing(t *testing.T) {
	eachCheckpoint(t, func(t *testing.T, fsys fs.FS) {
		m, tape := testmodel.Load(t, models.Load, fsys, nn.F32), nn.NewTape(t.Context())
		tape.SetThreads(1)
		x := testmodel.Pictures(nn.NewTape(t.Context()), m.Info().Preprocess).Detach()
		pass := func() {
			tape.Reset(t.Context())
			m.Forward(tape, tape.Clone(x), nn.Probe{Depth: m.Info().Layers})
			if err := tape.Backward(m.Forward(tape, tape.Watch(tape.Clone(x)), nn.Probe{})); err != nil {
				t.Fatal(err)
			}
		}
		pass()
		pass()
		if n := testmodel.Allocations(pass); n != 0 {
			t.Errorf("%g allocations", n)
		}
	})
}

func TestTrainingReachesEveryParameter(t *testing.T) {
	eachCheckpoint(t, func(t *testing.T, fsys fs.FS) {
		frozen, tape := testmodel.Load(t, models.Load, fsys, nn.F32), nn.NewTape(t.Context())
		m, err := models.Copy(t.Context(), frozen, nil, nn.LoadOptions{Precision: nn.F32, Trainable: true})
		if err != nil {
			t.Fatal(err)
		}
		tape.Train(m.Params().All())
		x := testmodel.Pictures(tape, m.Info().Preprocess)
		y := m.Forward(tape, x, nn.Probe{})
		want, _ := answer(t, frozen)
		if diff := cmp.Diff(want.Data, y.Data, cmpopts.EquateApprox(1e-4, 1e-4)); diff != "" {
			t.Errorf("the trainable copy differs:\n%s", diff)
		}
		testmodel.Gradient(t, tape, y, x)
		for _, p := range m.Params().All() {
			grad := tape.Grad(tape.Param(p)).Data
			if !(slices.Max(grad) > 0 || slices.Min(grad) < 0) && !strings.Contains(p.Name(), "running_") {
				t.Errorf("%s has the gradient %v", p.Name(), grad)
			}
		}
	})
}

func TestCopyRefusesAStranger(t *testing.T) {
	hooked := nn.WithHook(testmodel.NewViT(), nn.HookFunc(0, nil))
	if m, err := models.Copy(t.Context(), hooked, nil, nn.LoadOptions{}); err == nil || m != nil {
		t.Errorf("got %v, %v", m, err)
	}
}
