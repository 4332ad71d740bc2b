package detect_test

import (
	"context"
	"errors"
	"image"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/damage"
	"github.com/vitshield/vitshield/internal/fit"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
)

var studyImages = testmodel.Images(160, 11)

func tinyStudy(t *testing.T) *detect.Study {
	if testing.Short() {
		t.Skip("a whole study makes 900 attacks")
	}
	return studyOnce()
}

var studyOnce = sync.OnceValue(func() *detect.Study {
	o := seeded
	o.Surrogates = []nn.Model{testmodel.NewViT()}
	return must(must(detect.PresetByName("default")).Study(context.Background(), tinyModels(), stream(studyImages), o))
})

func fitOf(c *detect.Calibration) *detect.Fit {
	preset, _ := c.Preset()
	return fitIn(preset)
}

func TestAFitCatchesAnAttackThatItNeverSawAndSparesNoise(t *testing.T) {
	m := tinyModels()
	guard := must(must(tinyStudy(t).Calibration(t.Context())).Guard(m, detect.Options{FPR: testRate}))
	flagged := map[string]int{}
	const n = 30
	for i, img := range testmodel.Images(n, 12) {
		tape, seed, apgd := nn.NewTape(t.Context()), nn.SeedFor(uint64(i), ""), attack.NewAPGD(16.0/255)
		tape.Seed(seed)
		apgd.Steps = 5
		result := must(attack.Run(tape, apgd, m.Classifier, img, -1, attack.AtFile))
		versions := map[string]image.Image{"clean": img, "noisy": must(damage.Noise(8.0/255, 0)(img, rand.New(rand.NewChaCha8(seed))))}
		if result.Fooled() {
			versions["attacked"] = result.Image
			flagged["fooled"]++
			if saved := must(damage.JPEG(90)(result.Image, nil)); must(nn.Classify(tape, m.Classifier, saved)).Label != result.Label {
				versions["saved"] = saved
				flagged["fooled as saved"]++
			}
		}
		for name, version := range versions {
			if must(guard.CheckSeeded(t.Context(), version, &seed)).Flagged {
				flagged[name]++
			}
		}
	}
	if flagged["fooled"] < n/3 || flagged["attacked"] < flagged["fooled"]*8/10 || flagged["clean"] > n/5 ||
		flagged["fooled as saved"] < n/6 || flagged["saved"] < flagged["fooled as saved"]*2/3 || flagged["noisy"] > n/3 {
		t.Errorf("of %d images at 5%%: %v", n, flagged)
	}
}

func TestNoImageServesBothTheFitAndTheThreshold(t *testing.T) {
	m, cal := tinyModels(), must(tinyStudy(t).Calibration(t.Context()))
	if fitted := len(fitOf(cal).Images); fitted != detect.MinFitImages || fitted+cal.Images() != len(studyImages) {
		t.Errorf("%d images were fitted on and %d set the threshold, of %d", fitted, cal.Images(), len(studyImages))
	}
	// Scoring the images anew, with the fit, must pass over the same ones and find the same scores.
	again := must(must(must(detect.PresetByName("default")).WithFitOf(cal, m)).Calibrate(t.Context(), m, stream(studyImages), seeded))
	if diff := cmp.Diff(text(t, cal), text(t, again)); diff != "" {
		t.Error(diff)
	}
}

func TestAFitIgnoresOrderAndCopies(t *testing.T) {
	images := testmodel.Images(12, 99)
	slices.Reverse(images)
	again := must(must(detect.PresetByName("default")).FitOn(t.Context(), tinyModels(), stream(slices.Repeat(images, 2)), seeded))
	if diff := cmp.Diff(tinyFit(), again); diff != "" {
		t.Error(diff)
	}
}

func TestAStudyLeavesOutAClass(t *testing.T) {
	has := func(without ...string) bool {
		classes := fitOf(must(tinyStudy(t).Calibration(t.Context(), without...))).Classes
		return slices.ContainsFunc(classes, func(c fit.Class) bool { return c.Name == "transformer transfer" })
	}
	if !has("squares") || has("transformer transfer") {
		t.Error("the wrong class was left out")
	}
	_, err := tinyStudy(t).Calibration(t.Context(), "clean")
	wantError(t, err, `no class of attack "clean"`)
}

func TestAFitIsRefusedWhereItCantHold(t *testing.T) {
	m, preset := tinyModels(), must(detect.PresetByName("strict"))
	_, err := preset.Calibrate(t.Context(), m, stream(studyImages[:30]), seeded)
	if wantError(t, err, "160 or more"); !errors.Is(err, detect.ErrTooFewToFit) {
		t.Error("not an ErrTooFewToFit")
	}
	_, err = preset.Config(m)
	wantError(t, err, "no fit")
	_, err = preset.WithFitOf(calibrate(t, "regrid", m), m)
	wantError(t, err, "holds no fit")
	_, err = preset.WithFitOf(calibrate(t, "default", m), detect.Models{Classifier: otherInfo{m.Classifier, func(i *nn.Info) { i.ID = "other" }}})
	wantError(t, err, "the weights")
	if quick := preset.Quick(m); quick.Name != "strict-quick" || quick.Method.(*detect.Learned).Dissent == nil {
		t.Errorf("a model without a built-in fit got %+v", quick)
	}

	cancelled, cancel := context.WithCancel(t.Context())
	o := seeded
	o.Progress = func(_ string, _, total int) {
		if total > 0 { // the attacks have begun
			cancel()
		}
	}
	if _, err := preset.FitOn(cancelled, m, stream(studyImages), o); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled fit gave %v", err)
	}
}

func TestAnEditedFitIsRefused(t *testing.T) {
	m := tinyModels()
	for cause, edit := range map[string]func(*detect.Fit){
		"the detectors":   func(f *detect.Fit) { f.Classes[0].Weights[3]++ },
		"weights":         func(f *detect.Fit) { f.Classes[0].Weights = f.Classes[0].Weights[1:] },
		"class of attack": func(f *detect.Fit) { f.Classes = f.Classes[:1] },
	} {
		cal := must(detect.ReadCalibration(strings.NewReader(text(t, calibrate(t, "default", m)))))
		edit(fitOf(cal))
		_, err := cal.Guard(m, detect.Options{FPR: testRate})
		wantError(t, err, cause)
	}
}
