package eval_test

import (
	"testing"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/internal/testmodel"
)

func TestTheGuaranteedShareIsTheGuardsOwn(t *testing.T) {
	const rate = 0.5
	config, err := detect.Patch{Size: 1, Masks: 2, Split: 2}.Build(detect.Models{Classifier: model})
	if err != nil {
		t.Fatal(err)
	}
	cal, err := detect.Calibrate(t.Context(), config, testmodel.Stream(testmodel.Images(19, 1)), detect.CalibrateOptions{FPR: rate})
	if err != nil {
		t.Fatal(err)
	}
	guard, err := detect.New(config, cal, detect.Options{FPR: rate})
	if err != nil {
		t.Fatal(err)
	}
	images, want := named(testmodel.Images(20, 2)), 0
	for i := range images {
		img, _ := images[i].Open()
		promise, err := guard.Guarantee(t.Context(), img)
		if err != nil {
			t.Fatal(err)
		}
		images[i].Label = promise.Label
		if promise.Holds {
			want++
		}
	}
	r, err := eval.Run(t.Context(), eval.Suite{
		Model: model, Images: images, FPR: rate, Sizes: eval.Sizes{Calibration: 1, Test: 20},
		Guards:  []eval.Guard{{Name: "patch", Config: config, Calibration: cal}},
		Attacks: []eval.Attack{{Name: "fgsm", Method: attack.NewFGSM(8.0 / 255), Images: 1}},
	}, eval.Options{})
	if err != nil {
		t.Fatal(err)
	}
	got := r.Guards[0].Guarantee
	if share := got.Guaranteed[0]; got.PatchSize != 1 || share.Count != want || share.Of != 20 || want == 0 || want == 20 {
		t.Errorf("got %+v, want %d of 20", got, want)
	}
}
