package detect_test

import (
	"context"
	"errors"
	"image"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/damage"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vit"
)

// stranger has the tiny model's features and none of its classes.
func stranger() nn.Model {
	return otherInfo{testmodel.NewViT(), func(i *nn.Info) { i.Classes = []string{"cat", "dog"} }}
}

func quickly(t *testing.T, m detect.Models, images int) (*detect.Calibration, detect.Preset) {
	cal := must(must(detect.PresetByName("default")).Quick(m).Calibrate(t.Context(), m, stream(testmodel.Images(images, 1)), seeded))
	preset, _ := cal.Preset()
	return cal, preset
}

func TestAWitnessIsTaughtTheModelsClassesWithoutLabels(t *testing.T) {
	m := detect.Models{Classifier: testmodel.NewViT(), Witness: stranger()}
	cal, preset := quickly(t, m, 150)
	if preset.Name != "default-quick" || cal.Images() != 100 {
		t.Fatalf("%s from %d images, want default-quick from the 100 that taught nothing", preset.Name, cal.Images())
	}
	head := preset.Method.(*detect.Learned).Witness.Head
	tape, agreed := nn.NewTape(t.Context()), 0
	for _, img := range testmodel.Images(40, 5) {
		view := must(preset.Config(m)).Evidence(tape, tape.Input(img, m.Classifier.Info().Preprocess)).View(nil, 0)
		var logits []float32
		for _, row := range head {
			sum := row[len(row)-1]
			for i, f := range view.Features().Data {
				sum += f * row[i]
			}
			logits = append(logits, sum)
		}
		if nn.Argmax(logits) == nn.Argmax(view.Logits.Data) {
			agreed++
		}
	}
	if agreed < 28 {
		t.Errorf("the taught head gives the model's label on %d of 40 new images", agreed)
	}
	read := must(detect.ReadCalibration(strings.NewReader(text(t, cal))))
	o := detect.Options{FPR: testRate}
	if diff := cmp.Diff(verdicts(t, must(cal.Guard(m, o))), verdicts(t, must(read.Guard(m, o)))); diff != "" {
		t.Error(diff)
	}
}

// contrary always answers against the tiny model.
type contrary struct{ nn.Model }

func (c contrary) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	return t.Scale(c.Model.Forward(t, x, p), -1)
}

func TestAWitnessOfNoUseIsDroppedAndTheNameSaysSo(t *testing.T) {
	for cause, witness := range map[string]nn.Model{"absent": nil, "too few images to teach": stranger(), "wrong": contrary{testmodel.NewViT()}} {
		cal, preset := quickly(t, detect.Models{Classifier: testmodel.NewViT(), Witness: witness}, 20)
		if preset.Name != "default-quick-alone" || preset.Needs().Witness || cal.Images() != 20 {
			t.Errorf("%s: %s from %d images", cause, preset.Name, cal.Images())
		}
	}
}

func TestAHostWithOnlyAClassifierGetsTheGuardThatNeedsNoMore(t *testing.T) {
	m, o := tinyModels(), detect.Options{FPR: testRate}
	stored := must(detect.ReadCalibration(strings.NewReader(text(t, calibrate(t, "default", m)))))
	m.Witness = nil
	guard := must(stored.Guard(m, o))
	if preset, _ := guard.Calibration().Preset(); preset.Name != "default-alone" || preset.MissesResaved() {
		t.Errorf("the guard is %q", preset.Name)
	}
	if diff := cmp.Diff(verdicts(t, must(calibrate(t, "default", m).Guard(m, o))), verdicts(t, guard)); diff != "" {
		t.Errorf("it isn't the guard that was calibrated without a witness: %s", diff)
	}
	m.Witness = otherInfo{testmodel.NewViT(), func(i *nn.Info) { i.ID = "other" }}
	if _, err := stored.Guard(m, o); !errors.Is(err, detect.ErrMismatch) {
		t.Errorf("another witness gave %v", err)
	}
}

// counting counts its passes.
type counting struct {
	nn.Model
	passes *atomic.Int32
}

func (c counting) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	c.passes.Add(int32(x.Dim(0)))
	return c.Model.Forward(t, x, p)
}

func TestAFlaggedImageCostsNoPassOfItsOwn(t *testing.T) {
	var passes atomic.Int32
	m := detect.Models{Classifier: counting{testmodel.NewViT(), &passes}, Witness: counting{testmodel.NewViT(), &passes}}
	guard, flagged := must(calibrate(t, "default", m).Guard(m, detect.Options{FPR: 0.5})), 0
	for _, img := range testmodel.Images(12, 3) {
		passes.Store(0)
		if must(guard.CheckSeeded(t.Context(), img, new(nn.Seed))).Recovered != nil {
			flagged++
		}
		if passes.Load() > 3 {
			t.Errorf("%d passes, want no more than the image, its warp and the witness", passes.Load())
		}
	}
	if flagged == 0 {
		t.Error("no image was flagged")
	}
}

// tokenCounter counts the patches that its passes read.
type tokenCounter struct {
	nn.Model
	patches *int
}

func (c tokenCounter) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	if p.Keep == nil {
		*c.patches += x.Dim(0) * c.Info().Tokens.Patches()
	}
	for _, kept := range p.Keep {
		*c.patches += len(kept)
	}
	return c.Model.Forward(t, x, p)
}

func TestWithoutAWitnessAFlaggedImageCostsUnderTwiceACleanOne(t *testing.T) {
	for _, canDrop := range []bool{true, false} {
		var patches int
		model := otherInfo{testmodel.NewViT(), func(i *nn.Info) { i.Tokens.CanDrop = canDrop }}
		quick, _ := quickly(t, detect.Models{Classifier: model}, 20)
		for _, cal := range []*detect.Calibration{calibrate(t, "default", tinyModels()), quick} {
			guard := must(cal.Guard(detect.Models{Classifier: tokenCounter{model, &patches}}, detect.Options{FPR: 0.5}))
			cost := map[bool]int{}
			for _, img := range testmodel.Images(12, 3) {
				patches = 0
				v := must(guard.CheckSeeded(t.Context(), img, new(nn.Seed)))
				cost[v.Recovered != nil] = patches
			}
			if cost[true] <= cost[false] || cost[true] >= 2*cost[false] {
				t.Errorf("patches read, by whether the image was flagged: %v", cost)
			}
		}
	}
}

func TestACalibrationResumesToTheSameResult(t *testing.T) {
	var passes atomic.Int32
	m := detect.Models{Classifier: counting{testmodel.NewViT(), &passes}, Witness: testmodel.NewViT()}
	images, o := stream(testmodel.Images(12, 99)), seeded
	o.Work = t.TempDir()
	ctx, kill := context.WithCancel(t.Context())
	o.Progress = func(_ string, done, total int) {
		if total > 0 && done == total-1 {
			kill()
		}
	}
	if _, err := must(detect.PresetByName("default")).FitOn(ctx, m, images, o); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	before := passes.Swap(0)
	o.Progress = nil
	resumed := must(must(detect.PresetByName("default")).FitOn(t.Context(), m, images, o))
	if diff := cmp.Diff(tinyFit(), resumed); diff != "" || passes.Load() > before/4 || len(must(os.ReadDir(o.Work))) == 0 {
		t.Errorf("%d passes after %d: %s", passes.Load(), before, diff)
	}
}

func TestACopySavedAgainCountsOnce(t *testing.T) {
	images := testmodel.Images(19, 1)
	for _, img := range images[:10] {
		images = append(images, must(damage.JPEG(98)(img, nil)))
	}
	if cal := must(tinyPreset("regrid").Calibrate(t.Context(), tinyModels(), stream(images), seeded)); cal.Images() != 19 {
		t.Errorf("19 pictures count as %d", cal.Images())
	}
}

func TestABrokenImageOrStreamNeverKillsTheHost(t *testing.T) {
	short := image.NewRGBA(image.Rect(0, 0, 40, 40))
	short.Pix = short.Pix[:10]
	if _, err := tinyPreset("default").Calibrate(t.Context(), tinyModels(), stream([]image.Image{short}), seeded); err == nil {
		t.Error("a short Pix was calibrated on")
	}
	defer func() {
		if recover() == nil {
			t.Error("the stream's panic didn't reach the caller")
		}
	}()
	_, _ = tinyPreset("default").Calibrate(t.Context(), tinyModels(), func(func(image.Image, error) bool) { panic("broken") }, seeded)
}

func TestAWitnessThatCanNeverBeTaughtCostsNoImageAndNoPass(t *testing.T) {
	var passes atomic.Int32
	config := testmodel.ViTConfig()
	config.Classes = make([]string, 101)
	m := detect.Models{Classifier: must(vit.New(t.Context(), config, nn.Init(1, nn.FanIn), nn.LoadOptions{})), Witness: counting{stranger(), &passes}}
	cal, preset := quickly(t, m, 20)
	if preset.Name != "default-quick-alone" || cal.Images() != 20 || passes.Load() != 0 {
		t.Errorf("%s from %d images, after %d passes of the witness", preset.Name, cal.Images(), passes.Load())
	}
}

// large is a witness of 224 pixels that can take fewer. It notes the side that it was last asked at.
type large struct {
	nn.Model
	side  int
	asked *atomic.Int32
}

func (l large) Info() nn.Info {
	info := l.Model.Info()
	info.Preprocess.Width, info.Preprocess.Height = l.side, l.side
	return info
}

func (l large) WithSide(side int) nn.Model { return large{l.Model, side, l.asked} }

func (l large) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	l.asked.Store(int32(x.Dim(1)))
	return l.Model.Forward(t, t.Preprocess(x, l.Model.Info().Preprocess), p)
}

func TestASmallModelsWitnessSeesFewerPixelsUnlessItWasStoredWithAll(t *testing.T) {
	var asked atomic.Int32
	m := detect.Models{Classifier: testmodel.NewViT(), Witness: large{testmodel.NewViT(), 224, &asked}}
	fresh, _ := quickly(t, m, 20)
	for want, cal := range map[int32]*detect.Calibration{160: fresh, 224: calibrate(t, "default", m)} {
		stored := must(detect.ReadCalibration(strings.NewReader(text(t, cal))))
		must(must(stored.Guard(m, detect.Options{FPR: testRate})).Check(t.Context(), flat(0.5)))
		if asked.Load() != want {
			t.Errorf("the witness saw %d pixels a side, want %d", asked.Load(), want)
		}
	}
	_, err := fresh.Guard(tinyModels(), detect.Options{FPR: testRate})
	wantError(t, err, "can't take 160 pixels")
}
