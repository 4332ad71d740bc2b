package attack

import (
	"fmt"
	"math"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/weights"
)

// network is the model of scripts/fixtures/attacks.py, cut down to its first classes.
type network struct {
	fc1, fc2 nn.Linear
	classes  int
}

func (n network) Info() nn.Info {
	return nn.Info{Preprocess: pixels.Preprocess{Width: 8, Height: 8}, Classes: make([]string, n.classes)}
}

func (n network) Forward(t *nn.Tape, x nn.Tensor, _ nn.Probe) nn.Tensor {
	return t.Slice(t.Linear(t.LinearGELU(t.Shift(x.Reshape(x.Dim(0), 8*8*3), -0.5), n.fc1), n.fc2), 1, 0, n.classes)
}

// reference returns the network, and a reader of the images that torchattacks made for it.
func reference(t *testing.T) (network, func(name string) nn.Tensor) {
	t.Helper()
	file, err := weights.OpenFile(os.DirFS("testdata"), "torchattacks.safetensors")
	must(t, err)
	t.Cleanup(func() { file.Close() })
	var ps nn.Params
	n := network{ps.Linear("fc1", 16, 8, 8, 3), ps.Linear("fc2", 5, 16), 5}
	must(t, ps.Load(t.Context(), moduleFile{file}, nn.LoadOptions{Precision: nn.F32}))
	return n, func(name string) nn.Tensor {
		x := nn.FromSlice(make([]float32, 8*8*3), 1, 8, 8, 3)
		must(t, file.Read(name, 0, x.Data))
		return x
	}
}

func TestSameImagesAsTorchattacks(t *testing.T) {
	m, read := reference(t)
	tape, x := nn.NewTape(t.Context()), read("clean")
	y := answers(tape, m, x)
	blurOnly := NewTIFGSM(8.0 / 255)
	blurOnly.Diversity = 0
	for name, a := range map[string]Attack{
		"fgsm":         named(t, m, "fgsm"),
		"pgd":          named(t, m, "pgd"),
		"pgd-targeted": named(t, m, fmt.Sprint("pgd:target=", (y[0]+1)%5)),
		"pgd-l2":       named(t, m, "pgd:norm=l2,eps=0.5"),
		"mifgsm":       named(t, m, "mifgsm"),
		"tifgsm":       blurOnly,
	} {
		dst := tape.Clone(x)
		must(t, a.Perturb(tape, dst, m, x, y))
		if diff := cmp.Diff(read(name).Data, dst.Data, cmpopts.EquateApprox(0, 1e-5)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// These two differ from torchattacks' in small ways, so the change needs only the same direction and length.
func TestMinimalChangesAreCloseToTorchattacks(t *testing.T) {
	m, read := reference(t)
	tape, x := nn.NewTape(t.Context()), read("clean")
	y := answers(tape, m, x)
	for _, name := range []string{"cw", "deepfool"} {
		dst := tape.Clone(x)
		must(t, named(t, m, name).Perturb(tape, dst, m, x, y))
		got, want := tape.Sub(dst, x).Data, tape.Sub(read(name), x).Data
		ratio, cosine := math.Sqrt(dot(got, got)/dot(want, want)), dot(got, want)/math.Sqrt(dot(got, got)*dot(want, want))
		if !(ratio < 1.05 && cosine > 0.97) || answers(tape, m, dst)[0] == y[0] {
			t.Errorf("%s: length ratio %.3f, cosine %.3f, label %v from %v", name, ratio, cosine, answers(tape, m, dst), y)
		}
	}
}

func TestDLRWithTwoClasses(t *testing.T) {
	m, read := reference(t)
	m.classes = 2
	r, err := Run(nn.NewTape(t.Context()), APGD{Eps: 0.2, Steps: 10, Loss: "dlr"}, m, nn.ImageOf(read("clean"), 0), -1, AtFile)
	if err != nil || !r.Fooled() {
		t.Errorf("fooled = %v, error %v", r.Fooled(), err)
	}
}
