package baseline

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// outside reads what scripts/fixtures/baselines.py wrote, and returns its image as a tensor too.
func outside(t *testing.T) (want map[string][]float32, tape *nn.Tape, x nn.Tensor) {
	t.Helper()
	data, err := os.ReadFile("testdata/reference.json")
	if err == nil {
		err = json.Unmarshal(data, &want)
	}
	if err != nil {
		t.Fatal(err)
	}
	tape = nn.NewTape(t.Context())
	return want, tape, tape.Scale(nn.FromSlice(want["image"], 1, 16, 20, 3), 1.0/255)
}

func near(t *testing.T, what string, want, got []float32, fraction, margin float64) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(fraction, margin)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestSqueezersMatchNumPySciPyAndOpenCV(t *testing.T) {
	want, tape, x := outside(t)
	views := FeatureSqueezing{}.Restore(tape, x)
	near(t, "bit depth", want["bits"], tape.Scale(views, 127).Item(0), 0, 1e-3)
	levels := tape.Scale(views, 255)
	near(t, "median", want["median"], levels.Item(1), 0, 1e-3)

	// OpenCV converts to Lab in fixed point, so a level's difference there is a few here.
	near(t, "non-local means", want["nonlocal"], levels.Item(2), 0, 4.01)
	gap := func(other []float32) (mean float64) {
		for i, v := range want["nonlocal"] {
			mean += math.Abs(float64(v-other[i])) / float64(len(other))
		}
		return mean
	}
	ours, untouched := gap(levels.Item(2)), gap(want["image"])
	if t.Logf("%.2f levels from OpenCV; the input is %.2f", ours, untouched); ours > 0.4 || untouched < 2 {
		t.Error("non-local means is not much nearer to OpenCV's than the input is")
	}
}

func TestMSCNMatchesSciPy(t *testing.T) {
	want, tape, x := outside(t)
	near(t, "coefficients", want["mscn"], mscn(tape, x).Data, 0, 1e-3)
	near(t, "histogram", want["histogram"], tape.Scale(mscnHistogram(detect.Config{}.Evidence(tape, x)), 16*20).Data, 0, 1e-3)
}

func TestLIDAndDensityMatchSciPy(t *testing.T) {
	want, tape, _ := outside(t)
	x, points := nn.FromSlice(want["points"][:4], 1, 4), nn.FromSlice(want["points"][4:], 24, 4)
	near(t, "LID", want["lid"], intrinsicDimension(tape, x, points).Data, 1e-4, 0)
	near(t, "density", want["density"], logDensity(tape, x, points).Data, 1e-4, 0)
	if far := logDensity(tape, tape.Shift(x, 100), points).Data; !finite(far) {
		t.Errorf("far from every point, the density is %v", far)
	}
}

// passThrough takes its input for logits, and swap is a second view that is given beforehand.
type (
	passThrough struct{}
	swap        struct{ with nn.Tensor }
)

func (passThrough) Info() nn.Info                                         { return nn.Info{} }
func (passThrough) Forward(_ *nn.Tape, x nn.Tensor, _ nn.Probe) nn.Tensor { return x }
func (s *swap) Restore(*nn.Tape, nn.Tensor) nn.Tensor                     { return s.with }

func TestDivergenceMatchesSciPy(t *testing.T) {
	want, tape, _ := outside(t)
	e := detect.Config{Model: passThrough{}}.Evidence(tape, nn.FromSlice(want["logits"][:10], 1, 10))
	view := &swap{tape.Repeat(nn.FromSlice(want["logits"][10:], 1, 10), 2)}
	for i, temperature := range []float32{1, 10, 40} {
		near(t, "divergence", want["divergence"][i:i+1], Divergence{View: view, Temperature: temperature}.Score(e).Data, 1e-3, 0)
	}
}

func TestRegressionReachesSciPysOptimum(t *testing.T) {
	want, _, _ := outside(t)
	var all []Features
	for row := range slices.Chunk(slices.Concat(want["clean"], want["attacked"]), 2) {
		all = append(all, Features{KDBU: row})
	}
	d, err := new(Reference).FitKDBU(t.Context(), all[:20], all[20:])
	if err != nil {
		t.Fatal(err)
	}
	odds := make([]float32, len(all))
	for i, f := range all {
		if odds[i], err = d.Judge(f); err != nil {
			t.Fatal(err)
		}
	}
	near(t, "log-odds", want["odds"], odds, 0, 0.01)
}
