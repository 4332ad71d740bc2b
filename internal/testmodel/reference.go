package testmodel

import (
	"context"
	"embed"
	"image"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/weights"
)

// scripts/fixtures/models.py makes these.
//
//go:embed testdata
var fixtures embed.FS

// Classifiers names the fixtures that package vit opens. They have random weights, and cover every architecture and layout.
var Classifiers = []string{
	"vit", "vit-backbone", "deit", "deit-distilled", "dinov2", "dinov2-backbone",
	"timm-vit", "timm-deit-distilled", "timm-cait", "timm-dinov2",
	"clip", "clip-whole", "clip-vision", "siglip", "siglip-whole", "vit-one-logit", "vit-multi-label", "vit-dora", "dinov2-registers",
	"timm-clip", "timm-siglip", "timm-deit3", "timm-mean", "timm-registers", "timm-swiglu",
}

// Staged names the fixtures of Swin and of ResNet.
var Staged = []string{"swin", "swin-backbone", "timm-swin", "resnet", "resnet-backbone"}

// Fixture returns a tiny checkpoint that transformers or timm wrote: one of Classifiers or Staged, or "mae".
func Fixture(name string) fs.FS { return must(fs.Sub(fixtures, "testdata/tiny/"+name)) }

// A Reference is what transformers or timm computes from Pictures with a checkpoint.
type Reference struct {
	Checkpoint fs.FS

	file string
	// The tolerances are shares of a tensor's largest value. A deep model's gradient magnifies round-off: for the in21k backbone,
	// PyTorch's own is 5e-4 from what it gives in float64.
	tolerance, gradientTolerance float64
}

// EachReference runs a subtest for each name: a fixture's, or a real checkpoint's with its slash.
func EachReference(t *testing.T, names []string, test func(t *testing.T, r Reference)) {
	for _, name := range names {
		t.Run(path.Base(name), func(t *testing.T) {
			if path.Base(name) == name {
				test(t, Reference{Fixture(name), "tiny/" + name + "/reference", 1e-4, 1e-4})
			} else {
				test(t, Reference{Real(t, name), "real/" + path.Base(name), 1e-3, 1e-2})
			}
		})
	}
}

// Within returns the reference with another tolerance, as a share of a tensor's largest value.
func (r Reference) Within(share float64) Reference {
	r.tolerance, r.gradientTolerance = share, share
	return r
}

// Pictures returns the two pictures of the references, prepared as a watched batch.
func Pictures(t *nn.Tape, p pixels.Preprocess) nn.Tensor {
	open := func(name string) image.Image { return must(pixels.Decode(must(fixtures.Open("testdata/" + name)))) }
	return t.Watch(t.Concat(0, t.Input(open("wide.png"), p), t.Input(open("tall.png"), p)))
}

// Check compares a tensor with the stored sample of its values.
func (r Reference) Check(tb testing.TB, name string, got nn.Tensor) {
	tb.Helper()
	file := must(weights.OpenFile(fixtures, "testdata/"+r.file+".safetensors"))
	defer file.Close()
	step := 1 + 6*(len(got.Data)/2048)
	want := make([]float32, (len(got.Data)+step-1)/step)
	if shape, _ := file.Shape(name); !slices.Equal(shape, []int{len(want)}) {
		tb.Fatalf("%s has the shape %v, which doesn't fit a sample of %v values", name, got.Shape(), shape)
	}
	if err := file.Read(name, 0, want); err != nil {
		tb.Fatal(err)
	}
	var largest, gap float64
	for i, v := range want {
		largest, gap = max(largest, math.Abs(float64(v))), max(gap, math.Abs(float64(v-got.Data[i*step])))
	}
	tolerance := r.tolerance
	if strings.HasSuffix(name, "gradient") {
		tolerance = r.gradientTolerance
	}
	if !(gap < tolerance*largest) {
		tb.Errorf("%s differs by %g from values of up to %g", name, gap, largest)
	}
}

// Gradient returns the gradient for x of the weighted sum of y that the references use.
func Gradient(tb testing.TB, t *nn.Tape, y, x nn.Tensor) nn.Tensor {
	tb.Helper()
	factors := t.Empty(len(y.Data))
	for i := range factors.Data {
		factors.Data[i] = float32(math.Cos(float64(i)))
	}
	if err := t.Backward(t.Dot(y.Reshape(len(y.Data)), factors)); err != nil {
		tb.Fatal(err)
	}
	return t.Grad(x)
}

// SaveDir returns an empty folder. It is under VITSHIELD_TEST_SAVE if that is set, for scripts/fixtures/models.py to open afterwards.
func SaveDir(tb testing.TB, p nn.Precision, name string) string {
	tb.Helper()
	root := os.Getenv("VITSHIELD_TEST_SAVE")
	if root == "" {
		return tb.TempDir()
	}
	dir := filepath.Join(root, p.String(), name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		tb.Fatal(err)
	}
	return dir
}

// RealClassifiers names the real checkpoints, other than the MAE, that have a Reference.
var RealClassifiers = []string{
	"google/vit-base-patch16-224", "google/vit-base-patch16-224-in21k", "facebook/dinov2-small",
	"timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k", "timm/vit_small_patch16_224.augreg_in21k_ft_in1k", "timm/deit_tiny_patch16_224.fb_in1k",
	"google/siglip-base-patch16-224",
}

// RealStaged names the real checkpoints of Swin and of ResNet that have a Reference.
var RealStaged = []string{"microsoft/swin-tiny-patch4-window7-224", "microsoft/resnet-50"}

// Load opens a checkpoint with a function such as models.Load, or ends the test.
func Load[M any](tb testing.TB, load func(context.Context, fs.FS, nn.LoadOptions) (M, error), fsys fs.FS, p nn.Precision) M {
	tb.Helper()
	m, err := load(tb.Context(), fsys, nn.LoadOptions{Precision: p})
	if err != nil {
		tb.Fatal(err)
	}
	return m
}
