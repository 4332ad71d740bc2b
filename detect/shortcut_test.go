package detect_test

import (
	"math"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
)

// withShortcut returns the tiny default preset after a change to a copy of its shortcut. The change may return nil.
func withShortcut(change func(s detect.Shortcut) *detect.Shortcut) detect.Preset {
	l := *tinyPreset("default").Method.(*detect.Learned)
	l.Shortcut = change(*l.Shortcut)
	return detect.Preset{Name: "default", Method: &l}
}

func TestOnlyAPlainlyCleanImageSkipsThePassAndOthersScoreAsWithoutAShortcut(t *testing.T) {
	var passes atomic.Int32
	m := detect.Models{Classifier: counting{testmodel.NewViT(), &passes}, Witness: testmodel.NewViT()}
	stored := must(detect.ReadCalibration(strings.NewReader(text(t, calibrate(t, "default", m)))))
	short := must(stored.Guard(m, detect.Options{FPR: testRate}))
	whole := must(withShortcut(func(detect.Shortcut) *detect.Shortcut { return nil }).Config(m))
	byPasses, tape := map[int32]int{}, nn.NewTape(t.Context())
	for _, img := range testmodel.Images(40, 3) {
		passes.Store(0)
		v := must(short.CheckSeeded(t.Context(), img, new(nn.Seed)))
		byPasses[passes.Load()]++
		if passes.Load() == 1 {
			continue
		}
		tape.Reset(t.Context())
		tape.Seed(nn.Seed{})
		want := make([]float32, 2)
		if err := whole.Score(whole.Evidence(tape, tape.Input(img, m.Classifier.Info().Preprocess)), want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, []float32{float32(v.Scores["learned"]), float32(v.Scores["disagreement"])}); diff != "" {
			t.Error(diff)
		}
	}
	if byPasses[1] < 10 || byPasses[2] == 0 || len(byPasses) != 2 {
		t.Errorf("images by their passes of the model: %v", byPasses)
	}
}

func TestNoImageIsClearedAgainstTheWitness(t *testing.T) {
	var passes atomic.Int32
	m := detect.Models{Classifier: counting{testmodel.NewViT(), &passes}, Witness: contrary{testmodel.NewViT()}}
	lax := must(withShortcut(func(s detect.Shortcut) *detect.Shortcut {
		s.Below = math.MaxFloat32
		return &s
	}).Config(m))
	tape := nn.NewTape(t.Context())
	for _, img := range testmodel.Images(10, 3) {
		lax.Detectors[0].Score(lax.Evidence(tape, tape.Input(img, m.Classifier.Info().Preprocess)))
	}
	if passes.Load() != 20 {
		t.Errorf("ten images took %d passes", passes.Load())
	}
}

func TestACalibrationIsBoundToItsShortcut(t *testing.T) {
	m := tinyModels()
	moved := withShortcut(func(s detect.Shortcut) *detect.Shortcut {
		s.Below++
		return &s
	})
	_, err := detect.New(must(moved.Config(m)), calibrate(t, "default", m), detect.Options{FPR: testRate})
	wantError(t, err, "shortcut below")
	_, err = withShortcut(func(detect.Shortcut) *detect.Shortcut { return &detect.Shortcut{Share: 2} }).Config(m)
	wantError(t, err, "share is 2")
}

func TestAClearedImageHasAGradientAndASecondViewToExplain(t *testing.T) {
	var passes atomic.Int32
	m := detect.Models{Classifier: counting{testmodel.NewViT(), &passes}, Witness: testmodel.NewViT()}
	g := must(calibrate(t, "default", m).Guard(m, detect.Options{FPR: testRate}))
	tape, cleared := nn.NewTape(t.Context()), 0
	for _, img := range testmodel.Images(10, 3) {
		passes.Store(0)
		tape.Reset(t.Context())
		margin := g.Margin(g.Config().Evidence(tape, tape.Watch(tape.Input(img, m.Classifier.Info().Preprocess))))
		if passes.Load() == 1 {
			cleared++
		}
		if err := tape.Backward(margin); err != nil {
			t.Fatal(err)
		}
		if views := must(g.Explain(t.Context(), img, nil)).Views; len(views) < 2 {
			t.Errorf("an explanation has %d views", len(views))
		}
	}
	if cleared == 0 {
		t.Error("no image was cleared")
	}
}
