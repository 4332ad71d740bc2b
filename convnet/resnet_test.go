package convnet_test

import (
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/convnet"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/weights"
)

var tiny = []string{"resnet18", "resnet50"}

func load(tb testing.TB, fsys fs.FS, o nn.LoadOptions) *convnet.Model {
	tb.Helper()
	m, err := convnet.Load(tb.Context(), fsys, o)
	if err != nil {
		tb.Fatal(err)
	}
	return m
}

func fixture(name string) fs.FS { return os.DirFS("testdata/" + name) }

// pattern returns the images of scripts/fixtures/resnet.py.
func pattern(m nn.Model, count int) nn.Tensor {
	p := m.Info().Preprocess
	data := make([]float32, count*p.Height*p.Width*3)
	for i := range data {
		f := float64(i)
		data[i] = float32(0.5 + 0.25*math.Sin(f*0.37) + 0.25*math.Sin(f*f*1e-7))
	}
	return nn.FromSlice(data, count, p.Height, p.Width, 3)
}

func logitsAndGradient(tb testing.TB, tape *nn.Tape, m nn.Model, x nn.Tensor, p nn.Probe) (logits, gradient []float32) {
	tape.Reset(tb.Context())
	x = tape.Watch(x)
	y := m.Forward(tape, x, p)
	if err := tape.Backward(tape.CrossEntropy(y, []int{1, 3}[:x.Dim(0)])); err != nil {
		tb.Fatal(err)
	}
	return y.Data, tape.Grad(x).Data
}

// wantTimm compares with timm's results, of which the gradient is kept at every step-th value.
func wantTimm(t *testing.T, name string, m nn.Model, step int, logitMargin, gradientMargin float64) {
	t.Helper()
	file, err := weights.OpenFile(os.DirFS("testdata"), "reference.safetensors")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	check := func(what string, got []float32, step int, margin float64) {
		want := make([]float32, (len(got)+step-1)/step)
		if err := file.Read(name+"."+what, 0, want); err != nil {
			t.Fatal(err)
		}
		var miss, size float64
		for i, w := range want {
			miss, size = math.Hypot(miss, float64(got[i*step]-w)), math.Hypot(size, float64(w))
		}
		t.Logf("%s %v %s: relative error %.1e", name, m.Info().Precision, what, miss/size)
		if !(miss <= margin*size) {
			t.Errorf("want at most %g", margin)
		}
	}
	logits, gradient := logitsAndGradient(t, nn.NewTape(t.Context()), m, pattern(m, 2), nn.Probe{})
	check("logits", logits, 1, logitMargin)
	check("gradient", gradient, step, gradientMargin)
}

func TestMatchesTimm(t *testing.T) {
	for _, name := range tiny {
		wantTimm(t, name, load(t, fixture(name), nn.LoadOptions{Precision: nn.F32}), 7, 1e-5, 1e-3)
		wantTimm(t, name, load(t, fixture(name), nn.LoadOptions{Precision: nn.F32, Trainable: true}), 7, 1e-5, 1e-3)
		wantTimm(t, name, load(t, fixture(name), nn.LoadOptions{Precision: nn.BF16}), 7, 0.02, 0.2)
	}
}

// Rounding switches the odd ReLU, which changes a gradient more than it does the logits.
func TestRealCheckpointsMatchTimm(t *testing.T) {
	for _, name := range []string{"timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"} {
		wantTimm(t, name, load(t, testmodel.Real(t, name), nn.LoadOptions{Precision: nn.F32}), 53, 1e-5, 0.02)
		wantTimm(t, name, load(t, testmodel.Real(t, name), nn.LoadOptions{Precision: nn.BF16}), 53, 0.02, 0.6)
		wantTimm(t, name, load(t, testmodel.Real(t, name), nn.LoadOptions{Precision: nn.Int8}), 53, 0.03, 0.77)
	}
}

func TestSites(t *testing.T) {
	m, tape := load(t, fixture("resnet18"), nn.LoadOptions{Precision: nn.F32}), nn.NewTape(t.Context())
	plain, _ := logitsAndGradient(t, nn.NewTape(t.Context()), m, pattern(m, 1), nn.Probe{})
	shapes := map[nn.Kind][][]int{}
	hooked, gradient := logitsAndGradient(t, tape, m, pattern(m, 1), nn.Probe{Hook: nn.HookFunc(m.Info().Sites, func(t *nn.Tape, s nn.Site, x nn.Tensor) nn.Tensor {
		shapes[s.Kind] = append(shapes[s.Kind], x.Shape())
		if s.Kind == nn.Pooled {
			return t.ScaleGrad(x, 0)
		}
		return x
	})})
	blocks := [][]int{{1, 11, 11, 8}, {1, 11, 11, 8}, {1, 6, 6, 8}, {1, 3, 3, 12}, {1, 3, 3, 12}, {1, 2, 2, 16}}
	if diff := cmp.Diff(map[nn.Kind][][]int{nn.Branch: blocks, nn.Block: blocks, nn.Pooled: {{1, 16}}}, shapes); diff != "" {
		t.Error(diff)
	}
	if !cmp.Equal(plain, hooked, cmp.Comparer(func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 })) {
		t.Errorf("logits %v with a hook, %v without", hooked, plain)
	}
	if slices.Max(gradient) != 0 {
		t.Error("the gradient went round the hook")
	}
	if got := m.Forward(tape, pattern(m, 1), nn.Probe{Depth: 3}).Shape(); !slices.Equal(got, blocks[2]) {
		t.Errorf("three blocks give %v", got)
	}
}

func TestSaveKeepsTheExactWeights(t *testing.T) {
	for _, o := range []nn.LoadOptions{{Precision: nn.F32}, {Precision: nn.BF16, Trainable: true}} {
		m, dir := load(t, fixture("resnet50"), o), t.TempDir()
		if err := m.Save(dir); err != nil {
			t.Fatal(err)
		}
		saved := load(t, os.DirFS(dir), nn.LoadOptions{Precision: nn.F32})
		wantTimm(t, "resnet50", saved, 7, 1e-5, 1e-3)
		if diff := cmp.Diff(m.Config(), saved.Config()); diff != "" || saved.Info().ID != m.Info().ID {
			t.Errorf("ID %s became %s; %s", m.Info().ID, saved.Info().ID, diff)
		}
	}
}

// Package models holds that these open with the same ID and answers.
func TestRoundedModelsAreSavedSmall(t *testing.T) {
	size := func(p nn.Precision) float64 {
		dir := t.TempDir()
		if err := load(t, fixture("resnet18"), nn.LoadOptions{Precision: p}).Save(dir); err != nil {
			t.Fatal(err)
		}
		if got := load(t, os.DirFS(dir), nn.LoadOptions{}).Info().Precision; (got == nn.Int8) != (p == nn.Int8) {
			t.Errorf("a file of %v opens as %v", p, got)
		}
		data, _ := os.ReadFile(dir + "/" + weights.FileName)
		return float64(len(data))
	}
	if exact, half, quarter := size(nn.F32), size(nn.BF16), size(nn.Int8); half > 0.8*exact || quarter >= half {
		t.Errorf("%g bytes at f32, %g at bf16 and %g at int8", exact, half, quarter)
	}
}

func TestLoadRefuses(t *testing.T) {
	config, _ := fs.ReadFile(fixture("resnet18"), "config.json")
	tensors, _ := fs.ReadFile(fixture("resnet18"), weights.FileName)
	for want, edit := range map[string][2]string{
		`"resnet18d"`:    {`"resnet18"`, `"resnet18d"`},
		`"max"`:          {`"avg"`, `"max"`},
		"output_stride":  {`"in_chans": 3`, `"output_stride": 8`},
		"layer1.0.conv3": {`"resnet18"`, `"resnet50"`},
		"blocks":         {`"layers": [`, `"layers": [1000000,`},
	} {
		fsys := fstest.MapFS{"config.json": {Data: []byte(strings.Replace(string(config), edit[0], edit[1], 1))}, weights.FileName: {Data: tensors}}
		if _, err := convnet.Load(t.Context(), fsys, nn.LoadOptions{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestWarmPassAllocatesNothing(t *testing.T) {
	m, tape := load(t, fixture("resnet50"), nn.LoadOptions{}), nn.NewTape(t.Context())
	tape.SetThreads(1)
	x := pattern(m, 1)
	pass := func() { logitsAndGradient(t, tape, m, x, nn.Probe{}) }
	pass()
	pass()
	if n := testmodel.Allocations(pass); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkGradient(b *testing.B) {
	for _, name := range tiny {
		b.Run(name, func(b *testing.B) {
			m, tape := load(b, testmodel.Real(b, "timm/"+name+".a1_in1k"), nn.LoadOptions{}), nn.NewTape(b.Context())
			x := pattern(m, 1)
			for b.Loop() {
				logitsAndGradient(b, tape, m, x, nn.Probe{})
			}
		})
	}
}

func TestWithSideIsTheSameNetworkAtAnotherSize(t *testing.T) {
	m, tape := load(t, fixture("resnet18"), nn.LoadOptions{}), nn.NewTape(t.Context())
	side := m.Info().Preprocess.Width
	same, larger := m.WithSide(side), m.WithSide(side+32)
	larger.Forward(tape, pattern(larger, 1), nn.Probe{})
	want, got := m.Forward(tape, pattern(m, 1), nn.Probe{}), same.Forward(tape, pattern(m, 1), nn.Probe{})
	if tape.Err() != nil || !slices.Equal(want.Data, got.Data) || larger.Info().ID != m.Info().ID {
		t.Errorf("logits %v, want %v; error %v", got.Data, want.Data, tape.Err())
	}
}
