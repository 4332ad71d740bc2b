package harden_test

import (
	"context"
	"errors"
	"image"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/attack/adaptive"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/harden"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/train"
	"github.com/vitshield/vitshield/vitshieldtest"
)

var check = vitshieldtest.Check

// newRun returns a short run for a tiny model that tells tints apart, and the folder of its images.
func newRun(t *testing.T) (harden.Run, string) {
	images := testmodel.Tinted(t, 35, 1)
	data, err := train.Gather([]string{images}, train.DefaultDataOptions())
	check(t, err)
	o := train.DefaultHeadOptions()
	o.Precision, o.Adam.Rate = nn.F32, 0.02
	model, err := train.Head(t.Context(), testmodel.NewViT(), data, o)
	check(t, err)
	r := harden.Run{Out: filepath.Join(t.TempDir(), "out"), Start: testmodel.NewViT(), Options: harden.DefaultOptions()}
	r.Models.Classifier = model
	r.FPR, r.Data.Holdout = 0.1, 0.4
	r.Attacked, r.AttackSteps = 8, 5
	r.Training.Side, r.Training.Epochs, r.Training.Adam.Rate = 16, 6, 3e-3
	return r, images
}

func open(t *testing.T, dir string) *detect.Bundle {
	b, err := detect.ReadBundle(t.Context(), os.DirFS(dir))
	check(t, err)
	return b
}

func guardOf(t *testing.T, b *detect.Bundle, o detect.Options) *detect.Guard {
	g, err := b.Guard(o)
	check(t, err)
	return g
}

// fresh returns images that no run has seen.
func fresh(t *testing.T, n int) []dataset.Sample {
	samples, _, err := dataset.List([]string{testmodel.Tinted(t, n, 2)}, dataset.Options{Labels: true})
	check(t, err)
	return samples
}

func imageOf(t *testing.T, s dataset.Sample) image.Image {
	img, err := s.Open()
	check(t, err)
	return img
}

func TestHarden(t *testing.T) {
	if testing.Short() {
		t.Skip("it fits and trains")
	}
	r, images := newRun(t)
	report, err := r.Harden(t.Context(), []string{images})
	check(t, err)
	if report.Images != 63 || report.Held != 42 || report.Attacked != 8 || len(report.Protected) != 2 {
		t.Fatalf("report %+v", report)
	}
	if _, err := os.Stat(r.Out + ".work"); err == nil {
		t.Error("the work was left behind")
	}
	bundle := open(t, r.Out)
	guard := guardOf(t, bundle, detect.Options{})
	if got, want := guard.Config().Model.Info().ID, r.Models.Classifier.Info().ID; got != want {
		t.Errorf("the model changed from %s to %s", want, got)
	}

	t.Run("it flags what fools the model, and recovers the label", func(t *testing.T) { flagsAttacks(t, guard) })
	t.Run("protection falls to nothing as the budget grows", func(t *testing.T) { protectionFalls(t, guard) })
	t.Run("a sway's score is the guard's own", func(t *testing.T) { swayIsExact(t, guard) })
	t.Run("the adaptive attack wins with a large budget only", func(t *testing.T) { adaptiveWins(t, guard) })
	t.Run("another policy keeps the witness", func(t *testing.T) { keepsWitness(t, r, bundle, images) })
	t.Run("a sure witness spares the second pass", func(t *testing.T) { sparesAPass(t, bundle) })
	t.Run("it never runs without its witness", func(t *testing.T) {
		for witness, want := range map[nn.Model]error{nil: detect.ErrNoWitness, r.Models.Classifier: detect.ErrMismatch} {
			other := *bundle
			other.Models.Witness = witness
			if _, err := other.Guard(detect.Options{}); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	})
	t.Run("a stopped run ends the same", func(t *testing.T) { resumes(t, r, bundle, images) })
}

func flagsAttacks(t *testing.T, guard *detect.Guard) {
	fooled, caught, recovered := 0, 0, 0
	for _, s := range fresh(t, 5) {
		result, err := attack.Run(nn.NewTape(t.Context()), attack.NewPGD(16.0/255), guard.Config().Model, imageOf(t, s), s.Label, attack.AtFile)
		check(t, err)
		v, err := guard.CheckSeeded(t.Context(), result.Image, &nn.Seed{})
		check(t, err)
		if !result.Fooled() {
			continue
		}
		fooled++
		if v.Flagged {
			caught++
		}
		if v.Flagged && v.Recovered.Label == s.Label {
			recovered++
		}
	}
	if fooled < 6 || caught < fooled || recovered < fooled-2 {
		t.Errorf("%d fooled the model, %d were flagged and %d recovered", fooled, caught, recovered)
	}
}

// counted counts the images that a model is run on.
type counted struct {
	nn.Model
	images int
}

func (c *counted) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	c.images += x.Dim(0)
	return c.Model.Forward(t, x, p)
}

func sparesAPass(t *testing.T, b *detect.Bundle) {
	preset, _ := b.Calibration.Preset()
	method, img := *preset.Method.(*detect.Hardened), imageOf(t, fresh(t, 1)[0])
	for sure, want := range map[float32]int{0.01: 1, 1000: 2} {
		model := &counted{Model: b.Models.Classifier}
		method.Sure = sure
		c, err := method.Build(detect.Models{Classifier: model, Witness: b.Models.Witness})
		check(t, err)
		tape := nn.NewTape(t.Context())
		check(t, c.Score(c.Evidence(tape, tape.Input(img, model.Info().Preprocess)), make([]float32, 2)))
		if model.images != want {
			t.Errorf("sure from a lead of %g: %d passes, want %d", sure, model.images, want)
		}
	}
}

func protectionFalls(t *testing.T, guard *detect.Guard) {
	samples := fresh(t, 4)
	protected := func(eps float32) int {
		trial := harden.Trial{Sway: adaptive.NewSway(guard, eps)}
		trial.Steps = 10
		p, err := trial.Measure(t.Context(), samples)
		check(t, err)
		return p.Protected[1].Images
	}
	if small, large := protected(2.0/255), protected(0.5); small < 10 || large != 0 {
		t.Errorf("of 12, %d are protected at 2/255 and %d at 0.5", small, large)
	}
}

func swayIsExact(t *testing.T, guard *detect.Guard) {
	s, tape, robust := fresh(t, 1)[0], nn.NewTape(t.Context()), guard.Robust()
	sway := adaptive.NewSway(guard, 8.0/255)
	sway.Steps = 10
	swayed, err := sway.Run(tape, imageOf(t, s), s.Label)
	check(t, err)
	score := func(img image.Image) float32 {
		e := guard.Config().Evidence(tape, tape.Input(img, robust.Model.Info().Preprocess))
		return robust.Objection(tape, robust.Recover(e), swayed.Target).Data[0]
	}
	if got, clean := score(swayed.Image), score(imageOf(t, s)); max(got-swayed.Score, swayed.Score-got) > 1e-3 || got >= clean {
		t.Errorf("the attack reported %g; the saved image scores %g, and the clean one %g", swayed.Score, got, clean)
	}
}

func adaptiveWins(t *testing.T, guard *detect.Guard) {
	through := func(eps float32) (n int) {
		for _, s := range fresh(t, 2) {
			tape := nn.NewTape(t.Context())
			tape.Seed(nn.Seed{})
			result, err := attack.Run(tape, adaptive.NewPGD(guard, eps), guard.Config().Model, imageOf(t, s), s.Label, attack.AtFile)
			check(t, err)
			evasion, err := adaptive.Evade(t.Context(), guard, result.Image, s.Label, adaptive.EvadeOptions{Tries: 10, Seed: &nn.Seed{}})
			check(t, err)
			if evasion.Within(10) {
				n++
			}
		}
		return n
	}
	if small, large := through(2.0/255), through(0.5); small > 0 || large < 6 {
		t.Errorf("of 6, %d got through at 2/255 and %d at 0.5", small, large)
	}
}

func keepsWitness(t *testing.T, r harden.Run, earlier *detect.Bundle, images string) {
	r.Out, r.Earlier, r.Policy = filepath.Join(t.TempDir(), "out"), earlier, detect.Policy{Block: []string{"red"}}
	report, err := r.Harden(t.Context(), []string{images})
	check(t, err)
	// Of the 42 that the witness never saw, a third are blocked.
	if report.Epochs != 0 || report.Images != 63 || report.Held < 26 || report.Held > 30 || report.Protected[1].Images < 7 {
		t.Errorf("report %+v", report)
	}
	bundle := open(t, r.Out)
	guard := guardOf(t, bundle, detect.Options{})
	if bundle.Models.Witness.Info().ID != earlier.Models.Witness.Info().ID || guard.Policy().IsZero() {
		t.Error("the witness or the policy was lost")
	}
	for _, s := range fresh(t, 2) {
		v, err := guard.Check(t.Context(), imageOf(t, s))
		check(t, err)
		if objects := v.Scores["witness"] > 0; objects != (s.Class == "red") {
			t.Errorf("a %s image scores %g", s.Class, v.Scores["witness"])
		}
	}
}

func resumes(t *testing.T, r harden.Run, unbroken *detect.Bundle, images string) {
	r.Out, r.FitOf = filepath.Join(t.TempDir(), "out"), unbroken.Calibration
	ctx, stop := context.WithCancel(t.Context())
	first := 0
	r.Training.Progress = func(p nn.Progress) {
		if p.Step == 5 {
			stop()
		} else if ctx.Err() != nil && first == 0 {
			first = p.Step
		}
	}
	if _, err := r.Harden(ctx, []string{images}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	_, err := r.Harden(t.Context(), []string{images})
	check(t, err)
	if got, want := open(t, r.Out).Models.Witness.Info().ID, unbroken.Models.Witness.Info().ID; got != want || first != 6 {
		t.Errorf("it went on from step %d to the witness %s, not %s", first, got, want)
	}
}

func TestImagesWithoutLabelsGetTheModels(t *testing.T) {
	r, images := newRun(t)
	for _, tint := range testmodel.Tints {
		check(t, os.Rename(filepath.Join(images, tint), filepath.Join(images, "from-"+tint)))
	}
	o := r.Data
	o.Classes, o.Unlabelled = testmodel.Tints, true
	data, err := train.Gather([]string{images}, o)
	check(t, err)
	if data.Train[0].Label != -1 {
		t.Fatal("the images have labels")
	}
	data, err = data.LabelWith(t.Context(), r.Models.Classifier, train.Options{})
	check(t, err)
	for _, s := range data.Train {
		answer, err := nn.Classify(nn.NewTape(t.Context()), r.Models.Classifier, imageOf(t, s))
		check(t, err)
		if s.Label != answer.Label {
			t.Errorf("%s is labelled %d, and the model says %d", s.Path, s.Label, answer.Label)
		}
	}
}

func TestRefusalsComeBeforeTraining(t *testing.T) {
	sound, images := newRun(t)
	for want, spoil := range map[string]func(r *harden.Run){
		"for the model's 10 classes":     func(r *harden.Run) { r.Models.Classifier = testmodel.NewViT() },
		"rate of 1% needs 99":            func(r *harden.Run) { r.FPR = 0 },
		"blocks every class":             func(r *harden.Run) { r.Policy.Block = testmodel.Tints },
		"the class to block":             func(r *harden.Run) { r.Policy.Block = []string{"mauve"} },
		"a multiple of its patches":      func(r *harden.Run) { r.Training.Side = 20 },
		"must start from a ViT":          func(r *harden.Run) { r.Start = nil },
		"the budget must be":             func(r *harden.Run) { r.Eps = 0.001 },
		"a time or a number of epochs":   func(r *harden.Run) { r.Time, r.Training.Epochs = 0, 0 },
		"has no robust witness to keep":  func(r *harden.Run) { r.Earlier = open(t, vitshieldtest.BundleFolder(t)) },
		filepath.Base(images):            func(r *harden.Run) { r.Out = images },
		"there are 14. Add images, hold": func(r *harden.Run) { r.FPR, r.Policy.Block = 0.05, testmodel.Tints[1:] },
	} {
		r := sound
		r.Training.Pass = func(stage string, _, _ int) {
			if stage != "reading" {
				t.Fatalf("%s: it began %s", want, stage)
			}
		}
		spoil(&r)
		if _, err := r.Harden(t.Context(), []string{images}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARareClassIsNamed(t *testing.T) {
	r, images := newRun(t)
	r.Data.Holdout = 0.15
	reds, _ := filepath.Glob(filepath.Join(images, "red", "*"))
	for _, path := range reds[10:] {
		check(t, os.Remove(path))
	}
	_, err := r.Harden(t.Context(), []string{images})
	if !errors.Is(err, harden.ErrTooFew) || !strings.Contains(err.Error(), `"red" has`) {
		t.Error(err)
	}
}

func TestTheTimeChoosesTheEpochs(t *testing.T) {
	r, images := newRun(t)
	o := r.Data
	o.Holdout = 0.9
	data, err := train.Gather([]string{images}, o)
	check(t, err)
	w := r.Training
	w.Epochs, w.Input, w.Work = 0, r.Start.Info().Preprocess, t.TempDir()
	epochs := func(left time.Duration) (int, error) {
		w.Until = time.Now().Add(left)
		_, epochs, err := train.Witness(t.Context(), r.Start, data, w)
		return epochs, err
	}
	if _, err := epochs(0); !errors.Is(err, train.ErrTooLittleTime) {
		t.Errorf("with no time: %v", err)
	}
	// A run that resumes keeps its plan, however late it is by then.
	for _, left := range []time.Duration{100 * time.Hour, 0} {
		if n, err := epochs(left); n != 60 || err != nil {
			t.Errorf("with %v: %d epochs, %v", left, n, err)
		}
	}
}
