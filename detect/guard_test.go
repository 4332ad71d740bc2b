package detect_test

import (
	"context"
	"errors"
	"image"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// testRate needs only 19 clean images.
const testRate = 0.05

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var stream = testmodel.Stream

func tinyModels() detect.Models {
	return detect.Models{Classifier: testmodel.NewViT(), MAE: testmodel.NewMAE(), Witness: testmodel.NewViT()}
}

var seeded = detect.CalibrateOptions{FPR: testRate, Seed: new(uint64(1))}

// tinyFit is the default preset's score, fitted once to the tiny model.
var tinyFit = sync.OnceValue(func() detect.Preset {
	return must(must(detect.PresetByName("default")).FitOn(context.Background(), tinyModels(), stream(testmodel.Images(12, 99)), seeded))
})

func fitIn(p detect.Preset) *detect.Fit { return p.Method.(*detect.Learned).Fit }

// tinyPreset returns a preset that needs no further fit, or the quick stand-in for the name "regrid".
func tinyPreset(name string) detect.Preset {
	if name == "regrid" {
		return detect.Preset{Name: "default-quick", Method: detect.DefaultRegrid()}
	}
	p := must(detect.PresetByName(name))
	if patch, ok := p.Method.(*detect.Patch); ok {
		patch.Size = 6
	}
	if p.NeedsFit() {
		return must(p.WithFitFrom(tinyFit(), tinyModels()))
	}
	return p
}

var everyMethod = append(detect.PresetNames(), "regrid")

func calibrate(t *testing.T, preset string, m detect.Models) *detect.Calibration {
	return must(tinyPreset(preset).Calibrate(t.Context(), m, stream(testmodel.Images(39, 1)), seeded))
}

func tinyGuard(t *testing.T, preset string) *detect.Guard {
	m := tinyModels()
	return must(calibrate(t, preset, m).Guard(m, detect.Options{FPR: testRate}))
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, want one with %q", err, text)
	}
}

// scoreFunc is a detector of the user's own.
type scoreFunc func(e *detect.Evidence) nn.Tensor

func (scoreFunc) Name() string                         { return "own" }
func (f scoreFunc) Score(e *detect.Evidence) nn.Tensor { return f(e) }

func brightness(e *detect.Evidence) nn.Tensor {
	return e.Tape.Mean(e.Input.Reshape(len(e.Input.Data)), 0)
}

// ownGuard calibrates on brightness, and then scores with f.
func ownGuard(t *testing.T, f scoreFunc, o detect.Options) *detect.Guard {
	c := detect.Config{Model: testmodel.NewViT(), Detectors: []detect.Detector{scoreFunc(brightness)}, Recovery: detect.Relabel{View: detect.DefaultWarp()}}
	cal := must(detect.Calibrate(t.Context(), c, stream(testmodel.Images(19, 1)), seeded))
	c.Detectors[0], o.FPR = f, testRate
	return must(detect.New(c, cal, o))
}

func flat(value float32) *pixels.Image {
	return &pixels.Image{Pix: slices.Repeat([]float32{value}, 32*32*3), Width: 32, Height: 32}
}

func TestOnlyAHighScoreIsFlagged(t *testing.T) {
	guard := ownGuard(t, brightness, detect.Options{})
	white, black := must(guard.Check(t.Context(), flat(1))), must(guard.Check(t.Context(), flat(0)))
	if !white.Flagged || white.Passed() || white.PValue != 1.0/20 || white.Recovered == nil || white.Scores["own"] != 1 {
		t.Errorf("white: %+v", white)
	}
	if !black.Passed() || black.PValue != 1 || black.Recovered != nil {
		t.Errorf("black: %+v", black)
	}
}

func TestPresetsKeepTheirRateAndTheModelsLabel(t *testing.T) {
	for _, preset := range everyMethod {
		guard, tape, flagged := tinyGuard(t, preset), nn.NewTape(t.Context()), 0
		for i, img := range append(testmodel.Images(59, 2), flat(0.5)) {
			v := must(guard.CheckSeeded(t.Context(), img, new(nn.SeedFor(uint64(i), ""))))
			if diff := cmp.Diff(must(nn.Classify(tape, guard.Config().Model, img)), v.Prediction); diff != "" {
				t.Fatalf("%s: %s", preset, diff)
			}
			if v.Flagged {
				flagged++
			}
		}
		if flagged > 10 {
			t.Errorf("%s flagged %d of 60 clean images at 5%%", preset, flagged)
		}
	}
}

func TestAnErrorIsNeverAPass(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	returning := func(values ...float32) scoreFunc {
		return func(*detect.Evidence) nn.Tensor { return nn.FromSlice(values, len(values)) }
	}
	for cause, c := range map[string]struct {
		ctx context.Context
		img image.Image
		f   scoreFunc
	}{
		"canceled":         {cancelled, flat(0), brightness},
		"image":            {t.Context(), nil, brightness},
		"NaN":              {t.Context(), flat(float32(math.NaN())), brightness},
		"score NaN":        {t.Context(), flat(0), returning(float32(math.NaN()))},
		"score -Inf":       {t.Context(), flat(0), returning(float32(math.Inf(-1)))},
		"2 values":         {t.Context(), flat(0), returning(1, 2)},
		"layer 7":          {t.Context(), flat(0), detect.CLSDistance{View: detect.DefaultWarp(), Layer: 7}.Score},
		"Config.Attention": {t.Context(), flat(0), detect.AttentionDistance{View: detect.DefaultWarp()}.Score},
	} {
		v, err := ownGuard(t, c.f, detect.Options{}).Check(c.ctx, c.img)
		if wantError(t, err, cause); !v.Flagged || v.Passed() || v.Label != -1 {
			t.Errorf("%s: %+v", cause, v)
		}
	}
	if (detect.Verdict{}).Passed() {
		t.Error("a zero Verdict passes")
	}
}

func TestDrawsAreFreshUnlessSeeded(t *testing.T) {
	for _, preset := range []string{"default", "vitguard"} {
		guard, images, seed := tinyGuard(t, preset), testmodel.Images(2, 3), new(nn.SeedFor(1, "a"))
		first := must(guard.CheckSeeded(t.Context(), images[0], seed))
		secret, other := must(guard.Check(t.Context(), images[0])), must(guard.Check(t.Context(), images[0]))
		must(guard.Check(t.Context(), images[1]))
		if diff := cmp.Diff(first, must(guard.CheckSeeded(t.Context(), images[0], seed))); diff != "" {
			t.Errorf("%s, the same seed: %s", preset, diff)
		}
		if cmp.Equal(secret.Scores, other.Scores) || cmp.Equal(secret.Scores, first.Scores) {
			t.Errorf("%s repeated its secret draws", preset)
		}
	}
}

func TestCallersPastTheWorkersWaitAndCanGiveUp(t *testing.T) {
	var started atomic.Int32
	entered, leave := make(chan struct{}), make(chan struct{})
	guard := ownGuard(t, func(e *detect.Evidence) nn.Tensor {
		started.Add(1)
		entered <- struct{}{}
		<-leave
		return brightness(e)
	}, detect.Options{Workers: 1})
	var first sync.WaitGroup
	first.Go(func() { must(guard.Check(t.Context(), flat(0))) })
	<-entered
	ctx, cancel := context.WithTimeout(t.Context(), 20e6)
	defer cancel()
	if _, err := guard.Check(ctx, flat(0)); !errors.Is(err, context.DeadlineExceeded) || started.Load() != 1 {
		t.Errorf("the second caller: %v, with %d checks started", err, started.Load())
	}
	close(leave)
	first.Wait()
}

func TestAWarmCheckAllocatesOnlyItsVerdict(t *testing.T) {
	for _, preset := range []string{"default", "vitguard", "patch"} {
		guard, img := tinyGuard(t, preset), testmodel.Images(1, 5)[0]
		must(guard.Check(t.Context(), img)) // the first check makes the memory, and the second the lists that recycle it
		if n := testing.AllocsPerRun(20, func() { must(guard.Check(t.Context(), img)) }); n > 3 {
			t.Errorf("%s: %v allocations a check", preset, n)
		}
	}
}

func TestDetectorsSharePasses(t *testing.T) {
	var blocks atomic.Int32
	m := tinyModels()
	m.Classifier = nn.WithHook(m.Classifier, nn.HookFunc(nn.QKV, func(_ *nn.Tape, _ nn.Site, x nn.Tensor) nn.Tensor {
		blocks.Add(1)
		return x
	}))
	shallow := detect.DefaultViTGuard()
	shallow.Layer = 0
	for want, c := range map[int32]detect.Config{
		3 + 3:     must(detect.DefaultRegrid().Config(m.Classifier)),
		3 + 1:     must(shallow.Build(m)),
		3 + 3 + 3: must(tinyPreset("strict").Config(m)), // its rough views share one pass
	} {
		blocks.Store(0)
		must(detect.Calibrate(t.Context(), c, stream(testmodel.Images(19, 1)), seeded))
		if got := blocks.Load() / 19; got != want {
			t.Errorf("%v ran %d blocks an image, want %d", c.Detectors[0].Name(), got, want)
		}
	}
}

func TestScoresAreDifferentiable(t *testing.T) {
	for _, preset := range everyMethod {
		c, tape := tinyGuard(t, preset).Config(), nn.NewTape(t.Context())
		input := tape.Input(testmodel.Images(1, 6)[0], c.Model.Info().Preprocess)
		for _, d := range c.Detectors {
			score := func(x nn.Tensor) nn.Tensor {
				tape.Seed(nn.Seed{})
				return d.Score(c.Evidence(tape, x))
			}
			x := tape.Watch(input)
			if err := tape.Backward(score(x)); err != nil {
				t.Fatal(err)
			}
			const step = 0.002
			grad := tape.Grad(x).Reshape(len(x.Data))
			want := math.Sqrt(float64(tape.Dot(grad, grad).Data[0]))
			nudge := tape.Scale(tape.Grad(x), float32(step/want))
			got := float64(score(tape.Add(input, nudge)).Data[0]-score(tape.Sub(input, nudge)).Data[0]) / (2 * step)
			if !(math.Abs(got-want) < 0.05*want) {
				t.Errorf("%s rises at %g along its gradient, whose length is %g", d.Name(), got, want)
			}
		}
	}
}

func TestExplainShowsWhatCheckSaw(t *testing.T) {
	for preset, views := range map[string]int{"default": 3, "vitguard": 3} {
		guard, img, seed := tinyGuard(t, preset), testmodel.Images(1, 7)[0], new(nn.Seed)
		e := must(guard.Explain(t.Context(), img, seed))
		if diff := cmp.Diff(must(guard.CheckSeeded(t.Context(), img, seed)), e.Verdict); diff != "" {
			t.Errorf("%s: %s", preset, diff)
		}
		if len(e.Views) != views || len(e.Views[1].Attention) != e.Grid.X*e.Grid.Y || cmp.Equal(e.Views[0].Image, e.Views[1].Image) {
			t.Errorf("%s: %d views, or a second view like the first", preset, len(e.Views))
		}
	}
}

// Explain keeps attention maps, and so makes its passes one by one.
func TestAWideModelsJointPassGivesTheSameVerdict(t *testing.T) {
	wide := otherInfo{testmodel.NewViT(), func(i *nn.Info) { i.Tokens.Width = 768 }}
	m := detect.Models{Classifier: wide, Witness: testmodel.NewViT()}
	guard, img := must(calibrate(t, "default", m).Guard(m, detect.Options{FPR: testRate})), testmodel.Images(1, 7)[0]
	if diff := cmp.Diff(must(guard.Explain(t.Context(), img, new(nn.Seed))).Verdict, must(guard.CheckSeeded(t.Context(), img, new(nn.Seed)))); diff != "" {
		t.Error(diff)
	}
}
