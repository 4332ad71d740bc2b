package spec_test

import (
	"context"
	"fmt"
	"image"
	"log"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/eval/spec"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vitshieldtest"
)

func Example() {
	specs, err := spec.Parse("ViTGuard: layer=1, layer=3, full")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(specs)
	// Output: [vitguard:layer=1,full=true vitguard:layer=3,full=true]
}

// builder returns a builder on the tiny models.
func builder(t *testing.T) *spec.Builder {
	o := vitshield.Options{MAE: t.TempDir(), Witness: "none", Saliency: vitshieldtest.ModelFolder(t), Precision: nn.F32}
	vitshieldtest.Check(t, testmodel.NewMAE().Save(o.MAE))
	return &spec.Builder{Options: o, Model: testmodel.NewViT(), Surrogates: []string{"none"}}
}

func build(t *testing.T, b *spec.Builder, p spec.Plan) eval.Suite {
	t.Helper()
	s, err := b.Build(t.Context(), p)
	vitshieldtest.Check(t, err)
	return s
}

// run evaluates a plan on some small pictures, at 20% false alarms.
func run(t *testing.T, b *spec.Builder, p spec.Plan, images int, o eval.Options) *eval.Results {
	t.Helper()
	p.Calibration, p.Test, p.Harmless, p.Timed, p.Tries = new(4), new(3), new(0), new(0), 1
	s := build(t, b, p)
	s.FPR = 0.2
	for i, img := range testmodel.Images(images, 1) {
		s.Images = append(s.Images, eval.Image{Name: fmt.Sprint(i), Label: -1, Open: func() (image.Image, error) { return img, nil }})
	}
	r, err := eval.Run(t.Context(), s, o)
	vitshieldtest.Check(t, err)
	return r
}

func TestEveryKindRuns(t *testing.T) {
	b := builder(t)
	plan := spec.Plan{
		Attacks: spec.List{"fgsm:eps=32/255"}, FitAttacks: spec.List{"fgsm:eps=32/255"}, Fit: new(24),
		Defences: spec.List{"jpeg:quality=80", "smoothing:draws=12", "model:name=" + b.Options.Saliency, "armro"},
	}
	stored, file := detect.Preset{Name: "default", Method: detect.DefaultRegrid()}, filepath.Join(t.TempDir(), "calibration.json")
	calibration, err := stored.Calibrate(t.Context(), detect.Models{Classifier: b.Model}, testmodel.Stream(testmodel.Images(9, 2)), detect.CalibrateOptions{FPR: 0.2})
	if err != nil || calibration.Save(file) != nil {
		t.Fatal("no calibration was saved: ", err)
	}
	settings := map[string]string{"calibrated": ":file=" + file, "dae": ":steps=2", "gan": ":steps=2", "vote": ":of=regrid+mscn,k=2"}
	presets := len(detect.PresetNames())
	for _, kind := range spec.DetectorKinds()[presets:] {
		plan.Detectors = append(plan.Detectors, kind+settings[kind])
	}
	// A preset's fit attacks each of its images many times, so the presets get fewer.
	named := detect.PresetNames()
	named[slices.Index(named, "patch")] = "patch:patch-size=6"
	run(t, b, spec.Plan{Attacks: plan.Attacks, Detectors: named, Fit: new(3)}, 10, eval.Options{})
	r := run(t, b, plan, 31, eval.Options{})
	mscn := r.Attacks[0].Detection[slices.Index(plan.Detectors, "mscn")]
	if vote := r.Guards[len(r.Guards)-1]; vote.Rule != "vote of 2" || len(r.Defences) != 4 || mscn.Curve.AUC < 0.9 {
		t.Errorf("the vote is %+v, there are %d defences, and MSCN's AUC on noise over smooth pictures is %g", vote, len(r.Defences), mscn.Curve.AUC)
	}
}

func TestEachSettingChangesWhatIsStored(t *testing.T) {
	s := build(t, builder(t), spec.Plan{Detectors: spec.List{
		"vitguard:layer=all", "vitguard:masks=1", "vitguard:ratio=0.25", "vitguard:masking=salient,masking=non-salient", "vitguard:full",
		"vitguard-i", "vitguard-ii", "divergence:t=10,t=40", "dae:steps=1,steps=2", "vitguard:layer=0,masks=3,mask-ratio=0.75,as=Mine",
	}})
	seen := map[string]bool{}
	for _, g := range s.Guards {
		seen[g.String()] = true
	}
	if len(seen) != 15 || s.Guards[2].Name != "vitguard:layer=2" || s.Guards[14].Name != "Mine" {
		t.Errorf("%d different settings among %v", len(seen), s.Guards)
	}
	if s.Guards[0].Config.Views[0] != s.Guards[10].Config.Views[0] {
		t.Error("two detectors on one reconstruction don't share it")
	}
}

func TestAttacksWithTheSameSettingsKeepTheirOwnImages(t *testing.T) {
	b, work := builder(t), eval.Options{Work: t.TempDir()}
	settings := ":eps=32/255,steps=5,step=8/255,surrogate=" + b.Options.Saliency
	distance := func(o eval.Options, attacks ...string) float64 {
		r := run(t, b, spec.Plan{Attacks: attacks, Detectors: spec.List{"regrid"}}, 7, o)
		return r.Attacks[len(attacks)-1].MeanL2
	}
	sgm, se := distance(work, "sgm"+settings), distance(eval.Options{}, "se"+settings)
	later, beside := distance(work, "se"+settings), distance(eval.Options{}, "sgm"+settings, "se"+settings)
	if sgm == se || later != se || beside != se {
		t.Errorf("sgm changes images by %g and se by %g, but by %g after sgm and by %g beside it", sgm, se, later, beside)
	}
}

func TestAVoteRecoversLabelsAsItsMemberDoes(t *testing.T) {
	plan := spec.Plan{Attacks: spec.List{"none"}, Detectors: spec.List{"default", "vote:of=squeezing+default"}, Fit: new(3)}
	s := build(t, builder(t), plan)
	var configs []detect.Config
	for i, g := range s.Guards {
		s.Guards[i].Fit = func(ctx context.Context, f *eval.Fitting) (detect.Config, error) {
			c, err := g.Fit(ctx, f)
			configs = append(configs, c)
			return c, err
		}
	}
	s.FPR, s.Sizes = 0.5, eval.Sizes{Fit: 3, Calibration: 1, Test: 1}
	vitshieldtest.Check(t, s.FindImages([]string{vitshieldtest.Folder(t, testmodel.Images(5, 1))}, nil, dataset.Options{}))
	_, err := eval.Run(t.Context(), s, eval.Options{})
	vitshieldtest.Check(t, err)
	var offered []nn.Prediction
	for _, c := range configs {
		tape := nn.NewTape(t.Context())
		tape.Seed(nn.SeedFor(1, ""))
		p, err := c.Recover(c.Evidence(tape, tape.Input(testmodel.Images(1, 9)[0], c.Model.Info().Preprocess)))
		vitshieldtest.Check(t, err)
		offered = append(offered, p)
	}
	if offered[0] != offered[1] {
		t.Errorf("the member offers %+v, and the vote %+v", offered[0], offered[1])
	}
}

func TestCountsComeFromTheSpecOrThePlan(t *testing.T) {
	plan := spec.Plan{Attacks: spec.List{"pgd:images=5", "cw:tries=3"}, Budgets: spec.List{"1/255,2/255"}, Images: new(7), Successes: 2}
	var got []string
	for _, a := range build(t, builder(t), plan).Attacks {
		got = append(got, fmt.Sprintf("%s %s %d %d %d", a.Name, a.Title[len(a.Sweep):], a.Images, a.Successes, a.Tries))
	}
	if want := []string{"pgd:eps=1/255 , up to 1/255 5 2 10", "pgd:eps=2/255 , up to 2/255 5 2 10", "cw  7 2 3"}; !slices.Equal(got, want) {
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
		_, err := builder(t).Build(t.Context(), spec.Plan{Detectors: spec.List{text}, FitAttacks: spec.List{"none"}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestALargerModelGetsFewerImages(t *testing.T) {
	vit := func(width int) spec.Plan {
		return spec.Default(nn.Info{Layers: 12, Tokens: nn.Tokens{Prefix: 1, Grid: image.Pt(14, 14), Width: width}})
	}
	tiny, base := vit(192), vit(768)
	if *base.Images >= *tiny.Images || *base.Test >= *tiny.Test || *base.Calibration < 99 || !slices.Equal(base.Attacks, tiny.Attacks) {
		t.Errorf("ViT-Tiny gets %+v, and ViT-B %+v", tiny, base)
	}
	if resnet := spec.Default(nn.Info{Layers: 8}); strings.Contains(fmt.Sprint(resnet), "vitguard") || !strings.Contains(fmt.Sprint(resnet), "adaptive") {
		t.Errorf("a ResNet gets %+v", resnet)
	}
}

func TestSigmoidHeadsAreAttacked(t *testing.T) {
	for _, name := range []string{"vit-one-logit", "vit-multi-label"} {
		model, err := models.Load(t.Context(), testmodel.Fixture(name), nn.LoadOptions{Precision: nn.F32})
		vitshieldtest.Check(t, err)
		plan := spec.Plan{Attacks: spec.List{"pgd:eps=128/255"}, Detectors: spec.List{"regrid", "squeezing"}}
		if a := run(t, &spec.Builder{Model: model}, plan, 7, eval.Options{}).Attacks[0]; a.Fooled.Count != 3 || a.Faults != 0 {
			t.Errorf("%s: fooled on %+v, with %d faults", name, a.Fooled, a.Faults)
		}
	}
}
