package spec_test

import (
	"fmt"
	"image"
	"log"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/eval/spec"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/nn"
)

func Example() {
	specs, err := spec.Parse("ViTGuard: layer=1, layer=3, full")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(specs)
	// Output: [vitguard:layer=1,full=true vitguard:layer=3,full=true]
}

// builder returns a builder on the tiny models, and the names of the autoencoders that it has opened.
func builder() (*spec.Builder, *[]string) {
	model, opened := testmodel.NewViT(), new([]string)
	same := func(string) (nn.Model, error) { return model, nil }
	return &spec.Builder{
		Model: model, Saliency: same, Classifier: same,
		MAE: func(name string) (*mae.Model, error) {
			*opened = append(*opened, name)
			return testmodel.NewMAE(), nil
		},
		Attack: func(spec.Spec) (eval.Attack, error) { return eval.Attack{Method: attack.NewFGSM(32.0 / 255)}, nil },
	}, opened
}

func TestEveryKindRuns(t *testing.T) {
	b, _ := builder()
	plan := spec.Plan{
		Attacks: []string{"fgsm"}, FitAttacks: []string{"fgsm"}, Tries: 1, Sizes: eval.Sizes{Fit: 24, Calibration: 4, Test: 3},
		Defences: []string{"jpeg:quality=80", "smoothing:draws=12", "model:name=other", "armro"},
	}
	stored, file := detect.Preset{Name: "default", Regrid: new(detect.DefaultRegrid())}, filepath.Join(t.TempDir(), "calibration.json")
	calibration, err := stored.Calibrate(t.Context(), detect.Models{Classifier: b.Model}, testmodel.Stream(testmodel.Images(9, 2)), detect.CalibrateOptions{FPR: 0.2})
	if err != nil || calibration.Save(file) != nil {
		t.Fatal("no calibration was saved: ", err)
	}
	settings := map[string]string{"calibrated": ":file=" + file, "dae": ":steps=2", "gan": ":steps=2", "vote": ":of=default+mscn,k=2"}
	for _, kind := range spec.DetectorKinds() {
		plan.Detectors = append(plan.Detectors, kind+settings[kind])
	}
	s, err := b.Build(plan)
	if err != nil {
		t.Fatal(err)
	}
	s.FPR = 0.2
	for i, img := range testmodel.Images(31, 1) {
		s.Images = append(s.Images, eval.Image{Name: fmt.Sprint(i), Label: -1, Open: func() (image.Image, error) { return img, nil }})
	}
	r, err := eval.Run(t.Context(), s, eval.Options{})
	if err != nil {
		t.Fatal(err)
	}
	mscn := r.Attacks[0].Detection[slices.Index(spec.DetectorKinds(), "mscn")]
	if vote := r.Guards[len(r.Guards)-1]; vote.Rule != "vote of 2" || len(r.Defences) != 4 || mscn.Curve.AUC < 0.9 {
		t.Errorf("the vote is %+v, there are %d defences, and MSCN's AUC on noise over smooth pictures is %g", vote, len(r.Defences), mscn.Curve.AUC)
	}
}

func TestEachSettingChangesWhatIsStored(t *testing.T) {
	b, opened := builder()
	s, err := b.Build(spec.Plan{Detectors: []string{
		"vitguard:layer=all", "vitguard:masks=1", "vitguard:ratio=0.25", "vitguard:masking=salient,masking=non-salient", "vitguard:full",
		"vitguard-i", "vitguard-ii", "divergence:t=10,t=40", "dae:steps=1,steps=2", "vitguard:layer=0,masks=3,mae=other,as=Mine",
	}})
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for _, g := range s.Guards {
		seen[g.String()] = true
	}
	if len(seen) != 15 || s.Guards[2].Name != "vitguard:layer=2" || s.Guards[14].Name != "Mine" || !slices.Equal(*opened, []string{"", "other"}) {
		t.Errorf("%d different settings among %v; opened %q", len(seen), s.Guards, *opened)
	}
	if s.Guards[0].Config.Recovery != s.Guards[10].Config.Recovery {
		t.Error("two detectors on one reconstruction don't share it")
	}
}

func TestCountsComeFromTheSpecOrThePlan(t *testing.T) {
	b, _ := builder()
	s, err := b.Build(spec.Plan{Attacks: []string{"pgd:eps=1,eps=2,images=5", "cw:tries=3"}, Images: 7, Successes: 2})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, a := range s.Attacks {
		got = append(got, fmt.Sprintf("%s %s %d %d %d", a.Name, a.Sweep, a.Images, a.Successes, a.Tries))
	}
	if want := []string{"pgd:eps=1 pgd 5 2 10", "pgd:eps=2 pgd 5 2 10", "cw cw 7 2 3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadSpecs(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "kind:key=value",
		"default,vitguard":      "repeat the flag",
		"vitguard:layer=":       "key=value",
		"vitguard:layer=two":    "whole number",
		"vitguard:layer=3":      "no layer 3",
		"vitguard:masking=dark": "dark",
		"vitguard:mask=1":       `no setting "mask"`,
		"default:layer=all":     `no setting "layer"`,
		"magic":                 "unknown kind",
		"divergence:t=0":        "above zero",
		"vote:of=default":       "two kinds",
		"lid":                   "needs an attack",
		"dae:" + strings.Repeat("a=1,b=1,c=1,", 11) + "d": "combinations",
	} {
		b, _ := builder()
		if _, err := b.Build(spec.Plan{Detectors: []string{text}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestALargerModelGetsFewerImages(t *testing.T) {
	vit := func(width int) spec.Plan {
		return spec.Default(nn.Info{Layers: 12, Tokens: nn.Tokens{Prefix: 1, Grid: image.Pt(14, 14), Width: width}})
	}
	tiny, base := vit(192), vit(768)
	if base.Images >= tiny.Images || base.Sizes.Test >= tiny.Sizes.Test || base.Sizes.Calibration < 99 || !slices.Equal(base.Attacks, tiny.Attacks) {
		t.Errorf("ViT-Tiny gets %+v, and ViT-B %+v", tiny, base)
	}
	if resnet := spec.Default(nn.Info{Layers: 8}); strings.Contains(fmt.Sprint(resnet), "vitguard") || !strings.Contains(fmt.Sprint(resnet), "adaptive") {
		t.Errorf("a ResNet gets %+v", resnet)
	}
}
