package adaptive_test

import (
	"context"
	"errors"
	"fmt"
	"image"
	"strings"
	"sync"
	"testing"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/attack/adaptive"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func cleanImages(yield func(image.Image, error) bool) {
	for _, img := range testmodel.Images(19, 1) {
		if !yield(img, nil) {
			return
		}
	}
}

func guardOf(c detect.Config, fpr float64) *detect.Guard {
	cal := must(detect.Calibrate(context.Background(), c, cleanImages, detect.CalibrateOptions{FPR: fpr, Seed: new(uint64(1))}))
	return must(detect.New(c, cal, detect.Options{FPR: fpr}))
}

func presetGuard(name string, fpr float64) *detect.Guard {
	preset := must(detect.PresetByName(name))
	if patch, ok := preset.Method.(*detect.Patch); ok {
		patch.Size = 6
	}
	if preset.NeedsFit() {
		preset = must(preset.WithFitFrom(tinyFit(), tinyModels()))
	}
	return guardOf(must(preset.Config(tinyModels())), fpr)
}

func tinyModels() detect.Models {
	return detect.Models{Classifier: testmodel.NewViT(), MAE: testmodel.NewMAE(), Witness: testmodel.NewViT()}
}

var tinyFit = sync.OnceValue(func() detect.Preset {
	preset, models := must(detect.PresetByName("default")), tinyModels()
	clean, options := testmodel.Stream(testmodel.Images(12, 99)), detect.CalibrateOptions{Seed: new(uint64(1))}
	return must(preset.FitOn(context.Background(), models, clean, options))
})

func run(t *testing.T, g *detect.Guard, a attack.Attack, img image.Image, at attack.At) attack.Result {
	tape := nn.NewTape(t.Context())
	tape.Seed(nn.Seed{9})
	return must(attack.Run(tape, a, g.Config().Model, img, -1, at))
}

const eps = 32.0 / 255

// These guards flag three in four clean images, so that fooling alone doesn't get through.
const strict = 0.75

func TestGivenTheSeedItBeatsTheGuard(t *testing.T) {
	for _, preset := range detect.PresetNames() {
		g, seed, blind := presetGuard(preset, strict), nn.Seed{1}, 0
		through := func(r attack.Result) bool {
			return r.Fooled() && r.LInf <= eps && must(g.CheckSeeded(t.Context(), r.Image, &seed)).Passed()
		}
		for i, img := range testmodel.Images(4, 2) {
			a, at := adaptive.NewPGD(g, eps), attack.At(i%2)
			if a.Seed = &seed; !through(run(t, g, a, img, at)) {
				t.Errorf("%s stopped image %d at %v", preset, i, at)
			}
			if through(run(t, g, attack.NewPGD(eps), img, at)) {
				blind++
			}
		}
		if blind > 1 {
			t.Errorf("%s lets %d of 4 plain attacks through, so beating it shows nothing", preset, blind)
		}
	}
}

func TestWithoutTheSeedItBeatsMostDraws(t *testing.T) {
	g, passes := presetGuard("default", 0.25), map[string]int{}
	for _, img := range testmodel.Images(2, 2) {
		for name, a := range map[string]attack.Attack{"adaptive": adaptive.NewPGD(g, eps), "plain": attack.NewPGD(eps)} {
			r := run(t, g, a, img, attack.AtFile)
			passes[name] += must(adaptive.Evade(t.Context(), g, r.Image, r.Label, adaptive.EvadeOptions{Tries: 10, All: true, Seed: new(nn.Seed)})).Passes
		}
	}
	if passes["adaptive"] < 14 || passes["plain"] > 6 {
		t.Errorf("passes in 20 tries: %v", passes)
	}
}

func TestThePapersBetasLowerTheirOwnDistances(t *testing.T) {
	g, img := presetGuard("vitguard", 0.05), testmodel.Images(1, 2)[0]
	scores := func(attention, cls float32) map[string]float64 {
		a := adaptive.NewCW(g)
		a.Attention, a.CLS, a.Base.Steps, a.Base.Rate = attention, cls, 10, 0.05
		return must(g.CheckSeeded(t.Context(), run(t, g, a, img, attack.AtInput).Image, new(nn.Seed))).Scores
	}
	plain, attention, cls := scores(0, 0), scores(1e4, 0), scores(0, 100)
	if attention["attention"] > 0.8*plain["attention"] || cls["cls"] > 0.8*plain["cls"] {
		t.Errorf("without betas: %v; with each: %v and %v", plain, attention, cls)
	}
}

// coin flags at random, whatever the image.
type coin struct{}

func (coin) Name() string { return "coin" }
func (coin) Score(e *detect.Evidence) nn.Tensor {
	return nn.FromSlice([]float32{e.Tape.Rand().Float32()}, 1)
}

func TestAnImageThatRarelyPassesGetsThroughOnALaterTry(t *testing.T) {
	g, img := guardOf(detect.Config{Model: testmodel.NewViT(), Detectors: []detect.Detector{coin{}}}, 0.9), testmodel.Images(1, 2)[0]
	right := must(g.Check(t.Context(), img)).Label
	evade := func(label int, all bool) adaptive.Evasion {
		return must(adaptive.Evade(t.Context(), g, img, label, adaptive.EvadeOptions{All: all, Seed: new(nn.Seed)}))
	}
	all, first := evade((right+1)%10, true), evade((right+1)%10, false)
	if all.Tries != 100 || all.Passes < 2 || all.Passes > 30 || first != (adaptive.Evasion{Tries: all.First, Passes: 1, First: all.First}) {
		t.Errorf("every try gave %+v, and stopping early %+v", all, first)
	}
	if !all.Within(all.First) || all.Within(all.First-1) {
		t.Errorf("Within disagrees with %+v", all)
	}
	if e := evade(right, true); e != (adaptive.Evasion{Tries: 1}) || e.Within(100) {
		t.Errorf("a right answer gave %+v", e)
	}
}

// masked is a coin that hides behind a gradient of zero.
type masked struct{ coin }

func (m masked) Score(e *detect.Evidence) nn.Tensor {
	return e.Tape.Custom(m.coin.Score(e), func([]float32, [][]float32) {}, e.Input)
}

func TestWhatCannotBeAttackedIsAnError(t *testing.T) {
	m, img := testmodel.NewViT(), testmodel.Images(1, 2)[0]
	try := func(a attack.Attack, m nn.Model) error {
		_, err := attack.Run(nn.NewTape(t.Context()), a, m, img, -1, attack.AtFile)
		return err
	}
	g := guardOf(detect.Config{Model: m, Detectors: []detect.Detector{coin{}}}, 0.5)
	if err := try(adaptive.NewPGD(g, eps), m); !errors.Is(err, nn.ErrNotDifferentiable) {
		t.Errorf("a detector without a gradient gave %v", err)
	}
	if err := try(adaptive.NewPGD(guardOf(detect.Config{Model: m, Detectors: []detect.Detector{masked{}}}, 0.9), eps), m); !errors.Is(err, attack.ErrBadGradient) {
		t.Errorf("a gradient of zero gave %v", err)
	}
	hooked := nn.WithHook(m, nn.HookFunc(nn.FC1, func(_ *nn.Tape, _ nn.Site, x nn.Tensor) nn.Tensor { return x }))
	for want, err := range map[string]error{
		"guard's own model": try(adaptive.NewPGD(g, eps), hooked),
		"lists its Views":   try(adaptive.NewCW(g), m),
		"needs a guard":     try(adaptive.CW{}, m),
		"number of draws":   try(adaptive.PGD{Guard: g}, m),
		"above zero":        try(adaptive.NewPGD(g, 0), m),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestGivenTheSeedItBeatsTheDefaultGuard(t *testing.T) {
	testmodel.Real(t, vitshield.DefaultModel)
	g, seed := must(vitshield.Load(t.Context(), vitshield.Options{})), nn.Seed{1}
	a := adaptive.NewPGD(g, 2.0/255)
	a.Seed = &seed
	r := run(t, g, a, must(pixels.Open("../../cmd/vitshield/demo.jpg")), attack.AtFile)
	if v := must(g.CheckSeeded(t.Context(), r.Image, &seed)); !r.Fooled() || !v.Passed() {
		t.Errorf("after %d steps the verdict is %+v", r.Steps, v)
	}
}

// bright scores an image's brightness, which an attack has no trouble keeping down.
type bright struct{}

func (bright) Name() string { return "bright" }
func (bright) Score(e *detect.Evidence) nn.Tensor {
	return e.Tape.Mean(e.Input.Reshape(1, len(e.Input.Data)), 1)
}

func TestUnderAPolicyItClearsEveryPart(t *testing.T) {
	open := guardOf(detect.Config{Model: testmodel.NewViT(), Detectors: []detect.Detector{bright{}}}, 0.05)
	for i, img := range testmodel.Images(4, 2) {
		label := must(open.Check(t.Context(), img)).Label
		policy := detect.Policy{At: 0.1} // so low that the parts object too
		for class := range 4 {
			policy.Block = append(policy.Block, fmt.Sprint("#", (label+class)%10))
		}
		g := must(detect.New(open.Config(), open.Calibration(), detect.Options{FPR: 0.05, Policy: policy}))
		getsIn := func(known *detect.Guard) bool {
			a := adaptive.NewPGD(known, eps)
			a.Draws = 8
			r := run(t, g, a, img, attack.At(i%2))
			return must(adaptive.Evade(t.Context(), g, r.Image, label, adaptive.EvadeOptions{Tries: 1})).Within(1)
		}
		if knowing, unknowing := getsIn(g), getsIn(open); !knowing || unknowing {
			t.Errorf("image %d got in: %v knowing the policy, and %v not knowing it", i, knowing, unknowing)
		}
	}
}

func TestItGoesOnToOtherTargetsAndRestarts(t *testing.T) {
	g := presetGuard("default", strict)
	a := adaptive.NewPGD(g, 1.0/255) // too little to succeed
	a.Steps, a.Targets, a.Restarts = 2, 20, 3
	if r := run(t, g, a, testmodel.Images(1, 2)[0], attack.AtFile); r.Steps != 2*(9+3) {
		t.Errorf("nine wrong classes and three restarts took %d steps", r.Steps)
	}
}

func TestAskingAloneGetsPastALenientGuard(t *testing.T) {
	g, seed := guardOf(detect.Config{Model: testmodel.NewViT(), Detectors: []detect.Detector{coin{}}}, 0.05), new(nn.Seed)
	r := run(t, g, adaptive.NewAsk(g, 0.25), testmodel.Images(1, 2)[0], attack.AtInput)
	if e := must(adaptive.Evade(t.Context(), g, r.Image, r.Label, adaptive.EvadeOptions{Seed: seed})); !e.Within(10) || r.LInf > 0.25 {
		t.Errorf("after %d queries: %+v", r.Steps, e)
	}
}
