package defence

import (
	"errors"
	"image"
	"image/color"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// threshold says "bright" if the first value of its input is above a half, so an image's true radius is that value's distance from it.
type threshold struct{}

func (threshold) Info() nn.Info {
	return nn.Info{Classes: []string{"dark", "bright"}, Preprocess: pixels.Preprocess{Width: 1, Height: 1, Filter: pixels.Bilinear}}
}

func (threshold) Forward(_ *nn.Tape, x nn.Tensor, _ nn.Probe) nn.Tensor {
	return nn.FromSlice([]float32{0.5, x.Data[0]}, 1, 2)
}

func grey(level uint8) image.Image {
	img := image.NewGray(image.Rect(0, 0, 1, 1))
	img.SetGray(0, 0, color.Gray{Y: level})
	return img
}

func TestStatisticsMatchSciPy(t *testing.T) {
	// scipy.stats.beta.ppf(alpha, hits, draws-hits+1), and binomtest(first, first+second).pvalue.
	want := []float64{0.9931160484, 0.867464018, 0.008225829108, 0, 0.002060265681, 0.0009765625, 1}
	got := []float64{
		lowerBound(1000, 1000, 0.001), lowerBound(900, 1000, 0.001), lowerBound(3, 100, 0.05), lowerBound(0, 10, 0.05),
		binomialTest(60, 30), binomialTest(11, 0), binomialTest(5, 5),
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-8, 0)); diff != "" {
		t.Error(diff)
	}
}

func TestSmoothingCertifiesNearlyTheTrueRadius(t *testing.T) {
	s, tape := DefaultSmoothing(), nn.NewTape(t.Context())
	tape.Seed(nn.SeedFor(1, ""))
	for level, label := range map[uint8]int{30: 0, 128: Abstain, 200: 1} {
		predicted, predictErr := s.Predict(tape, threshold{}, grey(level))
		c, err := s.Certify(tape, threshold{}, grey(level))
		if err := errors.Join(predictErr, err); err != nil {
			t.Fatal(err)
		}
		radius := math.Abs(float64(level)/255 - 0.5)
		if predicted != label || c.Label != label || c.Radius > radius || c.Radius < radius-0.1 {
			t.Errorf("level %d: predicted %d and certified %+v, want %d and nearly %.3f", level, predicted, c, label, radius)
		}
	}
	for _, bad := range []Smoothing{{0, 100, 0.001}, {math.NaN(), 100, 0.001}, {0.25, 10, 0.001}, {0.25, 100, 0}} {
		if c, err := bad.Certify(tape, threshold{}, grey(0)); err == nil || c.Label != Abstain {
			t.Errorf("%+v gave %+v, %v", bad, c, err)
		}
	}
}

// identity returns its input as its logits.
type identity struct{ threshold }

func (identity) Forward(_ *nn.Tape, x nn.Tensor, _ nn.Probe) nn.Tensor { return x }

func TestJPEGLosesMoreAtLowQualityAndPassesGradients(t *testing.T) {
	tape := nn.NewTape(t.Context())
	p := testmodel.ViTConfig().Preprocess
	x := tape.Watch(tape.Concat(0, tape.Input(testmodel.Images(1, 1)[0], p), tape.Input(testmodel.Images(1, 2)[0], p)))
	var errs []float32
	for _, quality := range []int{100, 50, 5} {
		m, _ := JPEG(identity{}, quality)
		y := m.Forward(tape, x, nn.Probe{})
		if err := tape.Backward(y); err != nil || slices.Min(tape.Grad(x).Data) != 1 || slices.Max(tape.Grad(x).Data) != 1 {
			t.Errorf("the gradient didn't pass straight through: %v", err)
		}
		errs = append(errs, tape.Distance(y.Reshape(len(y.Data)), x.Reshape(len(x.Data))).Data[0]/float32(math.Sqrt(float64(len(x.Data)))))
	}
	if !(0 < errs[0] && errs[0] < 0.03 && errs[0] < errs[1] && errs[1] < errs[2]) {
		t.Errorf("root mean square errors: %v", errs)
	}
	if _, err := JPEG(identity{}, 0); err == nil {
		t.Error("took a quality of 0")
	}
}

func TestMeasure(t *testing.T) {
	defences := []Defence{Of(threshold{}), DefaultSmoothing().Defence(threshold{})}
	measure := func(cases ...Case) ([][]Score, error) {
		return Measure(t.Context(), defences, func(yield func(Case, error) bool) {
			for _, c := range cases {
				if !yield(c, nil) {
					return
				}
			}
		}, new(uint64(1)))
	}
	unlabelled := Case{"a", []image.Image{grey(200), grey(128)}, -1}
	got, err := measure(unlabelled, Case{"b", []image.Image{grey(20), grey(250)}, 0})
	if diff := cmp.Diff([][]Score{{{2, 2, 0}, {2, 1, 0}}, {{2, 2, 0}, {2, 0, 1}}}, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
	for text, cases := range map[string][]Case{
		"no images":        nil,
		"short has 1":      {unlabelled, {"short", []image.Image{grey(0)}, 0}},
		"empty has 0":      {{Name: "empty"}},
		"missing-picture:": {{"missing-picture", []image.Image{nil}, 0}},
	} {
		if _, err := measure(cases...); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got the error %v, want one with %q", err, text)
		}
	}
}
