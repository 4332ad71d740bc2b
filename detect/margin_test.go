package detect_test

import (
	"errors"
	"image"
	"math"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
)

func guardAtOneInFive(t *testing.T, c detect.Config) *detect.Guard {
	t.Helper()
	c.Model = testmodel.NewViT()
	cal, err := detect.Calibrate(t.Context(), c, func(yield func(image.Image, error) bool) {
		for _, img := range testmodel.Images(29, 1) {
			if !yield(img, nil) {
				return
			}
		}
	}, detect.CalibrateOptions{FPR: 0.2, Seed: new(uint64(1))})
	if err != nil {
		t.Fatal(err)
	}
	g, err := detect.New(c, cal, detect.Options{FPR: 0.2})
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// channelMean scores one channel's mean, times a factor that sets it apart from the others.
type channelMean int

func (c channelMean) Name() string { return string(rune('a' + c)) }
func (c channelMean) Score(e *detect.Evidence) nn.Tensor {
	return e.Tape.Scale(e.Tape.Slice(e.Tape.Mean(e.Input.Reshape(32*32, 3), 0), 0, int(c), int(c)+1), float32(1+10*c))
}

func TestMarginAgreesWithTheVerdictAndFallsAlongItsGradient(t *testing.T) {
	for _, rule := range []detect.Rule{detect.Sum, detect.Any, detect.Foremost, detect.Vote(2), detect.Vote(3)} {
		g := guardAtOneInFive(t, detect.Config{Rule: rule, Detectors: []detect.Detector{channelMean(0), channelMean(1), channelMean(2)}})
		tape, flagged, fell := nn.NewTape(t.Context()), 0, 0.0
		const images, step = 30, 0.1
		for _, img := range testmodel.Images(images, 2) {
			x := tape.Watch(tape.Input(img, g.Config().Model.Info().Preprocess))
			margin := g.Margin(g.Config().Evidence(tape, x))
			v, err := g.Check(t.Context(), img)
			if err = errors.Join(err, tape.Backward(margin)); err != nil || v.Flagged != (margin.Data[0] > 0) {
				t.Fatalf("%v: the margin is %v, the verdict %+v, and the error %v", rule, margin.Data, v, err)
			}
			if v.Flagged {
				flagged++
			}
			grad := tape.Grad(x).Reshape(1, len(x.Data))
			moved := tape.Sub(x.Detach(), tape.Scale(tape.Grad(x), step/tape.Dot(grad, grad).Data[0]))
			fell += float64(margin.Data[0]-g.Margin(g.Config().Evidence(tape, moved)).Data[0]) / images
		}
		if flagged == 0 || flagged == images || math.Abs(fell-step) > step/4 {
			t.Errorf("%v: %d images were flagged, and a step that should lower the margin by %v did by %v", rule, flagged, step, fell)
		}
	}
}

// cutOff is a detector and a restorer, neither with a gradient.
type cutOff struct{}

func (cutOff) Name() string                              { return "cut" }
func (cutOff) Score(e *detect.Evidence) nn.Tensor        { return channelMean(0).Score(e).Detach() }
func (cutOff) Restore(t *nn.Tape, x nn.Tensor) nn.Tensor { return t.Scale(x.Detach(), 0.5) }

func TestMarginNamesWhatHasNoGradient(t *testing.T) {
	for want, d := range map[string]detect.Detector{"detector cut": cutOff{}, "view detect_test.cutOff": detect.CLSAngle{View: cutOff{}}} {
		g, tape := guardAtOneInFive(t, detect.Config{Detectors: []detect.Detector{channelMean(1), d}}), nn.NewTape(t.Context())
		x := tape.Input(testmodel.Images(1, 2)[0], g.Config().Model.Info().Preprocess)
		if g.Margin(g.Config().Evidence(tape, x)); tape.Err() != nil {
			t.Errorf("where no gradient is wanted: %v", tape.Err())
		}
		g.Margin(g.Config().Evidence(tape, tape.Watch(x)))
		if err := tape.Err(); !errors.Is(err, nn.ErrNotDifferentiable) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that names the %s", err, want)
		}
	}
}

func TestRedrawSharesOnlyThePassOverTheImage(t *testing.T) {
	tape, c, warp := nn.NewTape(t.Context()), detect.Config{Model: testmodel.NewViT()}, detect.DefaultWarp()
	e := c.Evidence(tape, tape.Input(testmodel.Images(1, 2)[0], c.Model.Info().Preprocess))
	first, next := e.View(warp, 0), e.Redraw()
	if next.View(nil, 0) != e.View(nil, 0) || next.View(warp, 0).Logits.Data[0] == first.Logits.Data[0] {
		t.Error("the image's pass was repeated, or the second view was not")
	}
}
