package eval_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/attack/adaptive"
	"github.com/vitshield/vitshield/defence"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

var model = testmodel.NewViT()

func named(images []image.Image) (list []eval.Image) {
	for i, img := range images {
		name := fmt.Sprintf("%d.png", i)
		list = append(list, eval.Image{Path: name, Name: name, Label: -1, Open: func() (image.Image, error) { return img, nil }})
	}
	return list
}

func regrid(m nn.Model) eval.Guard {
	config, _ := detect.DefaultRegrid().Config(m)
	return eval.Guard{Name: "regrid", Config: config}
}

func alone(name string, d detect.Detector) eval.Guard {
	return eval.Guard{Name: name, Config: detect.Config{Model: model, Detectors: []detect.Detector{d}}}
}

// counting is PGD that counts its images.
type counting struct {
	attack.PGD
	calls *atomic.Int64
}

func (c counting) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	c.calls.Add(1)
	return c.PGD.Perturb(t, dst, m, x, y)
}

func (c counting) Identity() string { return "counted " + attack.Identity(c.PGD) }

func quickPGD(eps float32) attack.PGD { return attack.PGD{Eps: eps, Step: eps / 2, Steps: 2} }

// small returns a suite of one attack, and the number of images that it has attacked.
func small() (eval.Suite, *atomic.Int64) {
	calls := new(atomic.Int64)
	return eval.Suite{
		Model: model, Images: named(testmodel.Images(27, 1)), Sizes: eval.Sizes{Calibration: 19, Test: 8},
		Guards:  []eval.Guard{regrid(model)},
		Attacks: []eval.Attack{{Name: "pgd", Method: counting{quickPGD(16.0 / 255), calls}}},
	}, calls
}

func run(t *testing.T, s eval.Suite, o eval.Options) *eval.Results {
	t.Helper()
	results, err := eval.Run(t.Context(), s, o)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func noted(r *eval.Results, text string) bool {
	return slices.ContainsFunc(r.Notes, func(note string) bool { return strings.Contains(note, text) })
}

// A scorer is a detector of the tests' own.
type scorer struct {
	name  string
	score func(e *detect.Evidence) float32
}

func (s scorer) Name() string   { return s.name }
func (s scorer) String() string { return s.name }

func (s scorer) Score(e *detect.Evidence) nn.Tensor { return nn.FromSlice([]float32{s.score(e)}, 1) }

// roughness is high for the smooth test pictures only once they are attacked.
var roughness = scorer{"roughness", func(e *detect.Evidence) (sum float32) {
	for i, x := 6, e.Input.Data; i < len(x); i++ {
		sum += min(0.02, float32(math.Abs(float64(x[i]-2*x[i-3]+x[i-6]))))
	}
	return sum
}}

func TestShardsMergeToTheUnsplitResult(t *testing.T) {
	s, calls := small()
	s.Images, s.Sizes = named(testmodel.Images(32, 1)), eval.Sizes{Fit: 3, Calibration: 19, Test: 10, Harmless: 2}
	s.Attacks[0].Tries = 3
	s.Attacks = append(s.Attacks,
		eval.Attack{Name: "until two", Method: quickPGD(8.0 / 255), Successes: 2},
		eval.Attack{Name: "adaptive", Images: 2, Tries: 12, Adapt: func(g *detect.Guard) (attack.Attack, error) {
			p := adaptive.NewPGD(g, 16.0/255)
			p.Steps = 2
			return p, nil
		}})
	s.Guards = append(s.Guards, eval.Guard{Name: "learns", Settings: "roughness", Fit: func(context.Context, *eval.Fitting) (detect.Config, error) {
		return alone("", roughness).Config, nil
	}})
	s.Defences = []eval.Defence{{Name: "noise", Classify: defence.Smoothing{Sigma: 0.1, Draws: 3, Alpha: 0.3}.Defence(model)}}
	want := run(t, s, eval.Options{})
	if want.Attacks[0].Fooled.Count == 0 || want.Attacks[1].Fooled.Count != 2 {
		t.Fatalf("the attacks fooled the model %+v and %+v times", want.Attacks[0].Fooled, want.Attacks[1].Fooled)
	}

	calls.Store(0)
	var parts []string
	for i := range 3 {
		parts = append(parts, t.TempDir())
		if err := eval.RunShard(t.Context(), s, eval.Options{Work: parts[i]}, eval.Shard{Part: i + 1, Of: 3}); err != nil {
			t.Fatal(err)
		}
	}
	got := run(t, s, eval.Options{Work: t.TempDir(), Merge: parts})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if calls.Load() != 10 {
		t.Errorf("the shards and the merge attacked %d images between them, want 10", calls.Load())
	}
}

func TestAnInterruptedRunResumes(t *testing.T) {
	s, calls := small()
	want := run(t, s, eval.Options{})
	calls.Store(0)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	work, attacked := t.TempDir(), 0
	_, err := eval.Run(ctx, s, eval.Options{Work: work, Progress: func(p eval.Progress) {
		if strings.HasPrefix(p.Stage, "attacking") {
			if attacked++; attacked == 3 {
				cancel()
			}
		}
	}})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a cancelled run", err)
	}
	calls.Store(0)
	if diff := cmp.Diff(want, run(t, s, eval.Options{Work: work})); diff != "" {
		t.Error(diff)
	}
	if calls.Load() > 5 {
		t.Errorf("attacked %d images again, though 3 of 8 were done", calls.Load())
	}
}

func TestWorkIsReusedOnlyWhileItHolds(t *testing.T) {
	work := eval.Options{Work: t.TempDir()}
	base := func() (eval.Suite, *atomic.Int64) {
		s, calls := small()
		s.FPR, s.Sizes = 0.5, eval.Sizes{Calibration: 1, Test: 3}
		s.Attacks[0].Images, s.Guards = 2, []eval.Guard{alone("rough", roughness)}
		return s, calls
	}
	first, _ := base()
	run(t, first, work)
	hooked := nn.WithHook(model, nn.HookFunc(nn.FC2, func(t *nn.Tape, _ nn.Site, x nn.Tensor) nn.Tensor { return t.Scale(x, 0.5) }))
	for name, c := range map[string]struct {
		change func(s *eval.Suite)
		redone int64
	}{
		"a new detector":    {func(s *eval.Suite) { s.Guards = append(s.Guards, regrid(model)) }, 0},
		"a new name":        {func(s *eval.Suite) { s.Attacks[0].Name = "other" }, 0},
		"one more image":    {func(s *eval.Suite) { s.Attacks[0].Images = 3 }, 1},
		"another seed":      {func(s *eval.Suite) { s.Seed = 1 }, 2},
		"another place":     {func(s *eval.Suite) { s.At = attack.AtInput }, 2},
		"other pixels":      {func(s *eval.Suite) { s.Images = named(testmodel.Images(27, 2)) }, 2},
		"a hook, as shield": {func(s *eval.Suite) { s.Model, s.Guards[0].Config.Model = hooked, hooked }, 2},
		"another step": {func(s *eval.Suite) {
			c := s.Attacks[0].Method.(counting)
			c.Step /= 2
			s.Attacks[0].Method = c
		}, 2},
	} {
		s, calls := base()
		c.change(&s)
		got := run(t, s, work)
		if calls.Load() != c.redone {
			t.Errorf("%s: attacked %d images, want %d", name, calls.Load(), c.redone)
		}
		if diff := cmp.Diff(run(t, s, eval.Options{}), got); diff != "" {
			t.Errorf("%s: the store changed the results: %s", name, diff)
		}
	}
}

// countedWarp counts the views that it makes.
type countedWarp struct{ views *atomic.Int64 }

func (w countedWarp) Restore(t *nn.Tape, x nn.Tensor) nn.Tensor {
	w.views.Add(1)
	return detect.DefaultWarp().Restore(t, x)
}

type countedModel struct {
	nn.Model
	passes *atomic.Int64
}

func (m countedModel) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	m.passes.Add(1)
	return m.Model.Forward(t, x, p)
}

func TestDetectorsSharePassesAndNotDraws(t *testing.T) {
	s, _ := small()
	view, counted := countedWarp{new(atomic.Int64)}, countedModel{model, new(atomic.Int64)}
	attacks := s.Attacks
	s.Model, s.Attacks, s.Guards = counted, nil, nil
	for layer := range model.Info().Layers {
		detectors := []detect.Detector{detect.AttentionDistance{View: view, Layer: layer}, detect.CLSDistance{View: view, Layer: layer}}
		s.Guards = append(s.Guards, eval.Guard{Name: fmt.Sprint(layer), Config: detect.Config{Model: counted, Detectors: detectors, Views: []detect.Restorer{view}, Attention: true}})
	}
	run(t, s, eval.Options{})
	if view.views.Load() != 27 || counted.passes.Load() != 2*27 {
		t.Errorf("27 images took %d views and %d passes", view.views.Load(), counted.passes.Load())
	}

	s.Attacks, s.Guards = attacks, append(s.Guards, regrid(counted))
	last := run(t, s, eval.Options{}).Attacks[0].Detection[3]
	s.Guards = s.Guards[3:]
	if diff := cmp.Diff(last, run(t, s, eval.Options{}).Attacks[0].Detection[0]); diff != "" {
		t.Errorf("a detector's figures depend on those beside it: %s", diff)
	}
}

func TestFiguresOfKnownDetectors(t *testing.T) {
	s, _ := small()
	s.At = attack.AtInput
	s.Guards = []eval.Guard{
		alone("blind", scorer{"blind", func(*detect.Evidence) float32 { return 1 }}),
		alone("rough", roughness),
		alone("size", scorer{"size", func(e *detect.Evidence) float32 { return -float32(e.Image.Bounds().Dx()) }}),
	}
	truth := run(t, s, eval.Options{})
	if truth.Accuracy != nil || !noted(truth, "no true label") {
		t.Errorf("without labels the accuracy is %v, and the notes %q", truth.Accuracy, truth.Notes)
	}
	a := truth.Attacks[0]
	blind, rough, size := a.Detection[0], a.Detection[1], a.Detection[2]
	if a.Fooled.Count == 0 || a.Fooled.Of != 8 || math.Abs(a.MaxLInf-16.0/255) > 1e-6 {
		t.Fatalf("the attack: %+v", a)
	}
	if blind.Curve.AUC != 0.5 || blind.Through[0] != a.Fooled || truth.Through != a.Fooled || truth.Worst != "pgd" {
		t.Errorf("a blind detector: %+v, and the worst case %+v", blind, truth.Through)
	}
	if c := rough.Curve; c.AUC != 1 || c.PairedAUC != 1 || c.Low > 0.99 || rough.Through[0].Count != 0 || rough.Caught[0].Count != a.Fooled.Count {
		t.Errorf("a perfect detector: %+v %+v", rough, c)
	}
	if size.Curve.AUC != 0.5 {
		t.Errorf("the images' size alone gave an AUC of %g", size.Curve.AUC)
	}
	if !noted(truth, "No attack here knows") {
		t.Errorf("the notes don't say that no attack adapts: %q", truth.Notes)
	}
}

func TestImagesThatAreWrongAnywayAreNotAttacked(t *testing.T) {
	s, calls := small()
	s.Images, s.Reference = s.Images[:8], s.Images[8:]
	for i := range s.Images {
		img, _ := s.Images[i].Open()
		p, _ := nn.Classify(nn.NewTape(t.Context()), model, img)
		s.Images[i].Label = (p.Label + i%2) % 10
	}
	s.Defences = []eval.Defence{{Name: "none", Classify: defence.Of(model)}}
	r := run(t, s, eval.Options{})
	a, d := r.Attacks[0], r.Defences[0]
	if r.Accuracy.Count != 4 || calls.Load() != 4 || a.Fooled.Of != 4 || a.Accuracy.Of != 8 || a.Accuracy.Count != 4-a.Fooled.Count {
		t.Errorf("accuracy %+v, %d attacked, fooled %+v, accuracy under attack %+v", r.Accuracy, calls.Load(), a.Fooled, a.Accuracy)
	}
	if d.Clean != *r.Accuracy || d.Attacked[0].Count != a.Accuracy.Count || d.Restored[0].Count != 0 {
		t.Errorf("the bare model as a defence: %+v", d)
	}
}

func TestARandomDetectorIsJudgedOnManyDraws(t *testing.T) {
	s, _ := small()
	s.Attacks[0].Tries = 100
	// It misses an attack one time in ten.
	s.Guards = []eval.Guard{alone("coin", scorer{"coin", func(e *detect.Evidence) float32 {
		if e.Tape.Rand().IntN(10) == 0 {
			return 0
		}
		return roughness.score(e)
	}})}
	s.At = attack.AtInput
	a := run(t, s, eval.Options{}).Attacks[0]
	if len(a.Retries) != 3 || a.Retries[0].Through != a.Detection[0].Through[0] || a.Retries[2].Through != a.Fooled || a.Retries[0].Through.Count >= a.Fooled.Count {
		t.Errorf("fooled %+v, and got through %+v", a.Fooled, a.Retries)
	}
}

func TestSetsShareNoImageAndNoCopy(t *testing.T) {
	var images []image.Image
	for _, img := range testmodel.Images(30, 1) {
		var file bytes.Buffer
		larger, _ := pixels.Preprocess{Width: 128, Height: 128, Filter: pixels.Bicubic}.Apply(img)
		if err := jpeg.Encode(&file, larger.Round(), &jpeg.Options{Quality: 90}); err != nil {
			t.Fatal(err)
		}
		saved, _ := pixels.Decode(&file)
		images = append(images, img, img, saved)
	}
	s, _ := small()
	var fitted int
	s.Images, s.Attacks, s.Sizes = named(images), nil, eval.Sizes{Fit: 50, Calibration: 50, Test: 50}
	s.Guards = []eval.Guard{{Name: "learns", Settings: "roughness", Fit: func(_ context.Context, f *eval.Fitting) (detect.Config, error) {
		clean, err := f.Clean()
		fitted += len(clean)
		return alone("", roughness).Config, err
	}}}
	work := eval.Options{Work: t.TempDir()}
	got, seen := run(t, s, work).Images, map[int]bool{}
	for _, path := range slices.Concat(got.Fit, got.Calibration, got.Test) {
		var i int
		if _, _ = fmt.Sscan(strings.TrimSuffix(path, ".png"), &i); seen[i/3] {
			t.Errorf("%s is a copy of another that was taken", path)
		}
		seen[i/3] = true
	}
	if run(t, s, work); len(seen) != 30 || got.Copies != 60 || fitted != len(got.Fit) || fitted == 0 {
		t.Errorf("took %d images, left out %d, and in two runs fitted on %d of %d", len(seen), got.Copies, fitted, len(got.Fit))
	}
}

func TestTheRateFollowsTheImages(t *testing.T) {
	images := named(testmodel.Images(200, 1))
	for _, c := range []struct {
		images int
		fpr    float64
		want   []float64
	}{{200, 0, []float64{0.01, 0.05}}, {150, 0, []float64{0.05}}, {110, 0.01, []float64{0.01, 0.05}}, {12, 0.1, []float64{0.1}}, {99, 0.01, nil}, {19, 0, nil}} {
		r, err := eval.Run(t.Context(), eval.Suite{
			Model: model, Images: images[:c.images], Sizes: eval.Sizes{Calibration: 299, Test: 300}, FPR: c.fpr, Guards: []eval.Guard{alone("rough", roughness)},
		}, eval.Options{})
		if c.want == nil {
			if err == nil || !strings.Contains(err.Error(), "too few") {
				t.Errorf("%+v: got %v", c, err)
			}
		} else if err != nil || !slices.Equal(r.Rates, c.want) || noted(r, "needs 99") == (c.want[0] == 0.01) {
			t.Errorf("%+v: got %+v, %v", c, r, err)
		}
	}
}

func TestAZeroGradientIsAFaultOfTheAttack(t *testing.T) {
	s, _ := small()
	masked := nn.WithHook(model, nn.HookFunc(nn.Pooled, func(t *nn.Tape, _ nn.Site, x nn.Tensor) nn.Tensor { return t.ScaleGrad(x, 0) }))
	s.Model, s.Guards = masked, []eval.Guard{regrid(masked)}
	square := attack.NewSquare(32.0 / 255)
	square.Queries = 10
	s.Attacks = []eval.Attack{{Name: "pgd", Method: quickPGD(32.0 / 255)}, {Name: "square", Method: square}}
	if r := run(t, s, eval.Options{}); r.Attacks[0].Faults != 8 || !noted(r, "no usable gradient on 8 of 8") || !noted(r, "may be masked") {
		t.Errorf("%d faults, and the notes %q", r.Attacks[0].Faults, r.Notes)
	}
}

func TestErrors(t *testing.T) {
	for want, change := range map[string]func(s *eval.Suite){
		"needs a detector": func(s *eval.Suite) { s.Guards = nil },
		"listed twice":     func(s *eval.Suite) { s.Guards = append(s.Guards, s.Guards[0]) },
		"not among":        func(s *eval.Suite) { s.Attacks[0].Against = "nobody" },
		"another model":    func(s *eval.Suite) { s.Model = nn.WithHook(model, nn.HookFunc(0, nil)) },
		"3.png: the label": func(s *eval.Suite) { s.Images[3].Label = 10 },
		"unreadable": func(s *eval.Suite) {
			s.Images[3].Open = func() (image.Image, error) { return nil, errors.New("unreadable") }
		},
		"gave the score": func(s *eval.Suite) {
			s.Guards[0] = alone("nan", scorer{"nan", func(*detect.Evidence) float32 { return float32(math.NaN()) }})
		},
		"can be negative": func(s *eval.Suite) { s.Sizes.Harmless = -1 },
		"Method or Adapt": func(s *eval.Suite) { s.Attacks[0].Method = nil },
		"no images are left": func(s *eval.Suite) {
			s.Guards[0].Fit = func(context.Context, *eval.Fitting) (detect.Config, error) { return detect.Config{}, nil }
		},
	} {
		s, _ := small()
		change(&s)
		if _, err := eval.Run(t.Context(), s, eval.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestADamagedStore(t *testing.T) {
	s, calls := small()
	s.FPR, s.Sizes = 0.5, eval.Sizes{Calibration: 1, Test: 2}
	work := eval.Options{Work: t.TempDir()}
	want := run(t, s, work)
	images, _ := filepath.Glob(filepath.Join(work.Work, "*", "*", "*.png"))
	scores, _ := filepath.Glob(filepath.Join(work.Work, "*", "*", "*.json"))
	if err := errors.Join(os.Remove(images[0]), os.WriteFile(scores[0], []byte("{"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := eval.Run(t.Context(), s, work); err == nil || !strings.Contains(err.Error(), filepath.Base(scores[0])) {
		t.Errorf("got %v, want an error that names the file", err)
	}
	if err := os.Remove(scores[0]); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, run(t, s, work)); diff != "" || calls.Load() < 3 {
		t.Errorf("%d attacks in all: %s", calls.Load(), diff)
	}
}

func TestResultsSurviveTheirFile(t *testing.T) {
	s, _ := small()
	s.Sizes.Timed, s.Sizes.Harmless = 1, 1
	want, file := run(t, s, eval.Options{}), new(bytes.Buffer)
	if err := want.Write(file); err != nil {
		t.Fatal(err)
	}
	got, err := eval.ReadResults(file)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(eval.Results{}, "Examples")); diff != "" || len(got.Guards[0].Harmless) != 8 {
		t.Errorf("%d harmless changes: %s", len(got.Guards[0].Harmless), diff)
	}
}

func TestAStoredCalibrationIsMeasuredAsItIs(t *testing.T) {
	model := testmodel.NewViT()
	config, _ := detect.DefaultRegrid().Config(model)
	// Half of all clean images are over this threshold, which is as low as one image can set it.
	calibration, err := detect.Calibrate(t.Context(), config, testmodel.Stream(testmodel.Images(1, 50)), detect.CalibrateOptions{FPR: 0.5, Seed: new(uint64(1))})
	if err != nil {
		t.Fatal(err)
	}
	s := eval.Suite{
		Model: model, FPR: 0.5, Sizes: eval.Sizes{Calibration: 99, Test: 12, Recovered: 2},
		Guards:  []eval.Guard{{Name: "stored", Config: config, Calibration: calibration}},
		Attacks: []eval.Attack{{Name: "pgd", Method: attack.NewPGD(32.0 / 255)}},
	}
	for i, img := range testmodel.Images(12, 1) {
		s.Images = append(s.Images, eval.Image{Name: fmt.Sprint(i), Label: -1, Open: func() (image.Image, error) { return img, nil }})
	}
	r, err := eval.Run(t.Context(), s, eval.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if len(r.Images.Calibration) != 0 || len(r.Images.Test) != 12 || len(r.Rates) != 1 || r.Attacks[0].Recovered.Of != 2 {
		t.Errorf("the split is %+v, the rates %v, and the recovered labels %+v", r.Images, r.Rates, r.Attacks[0].Recovered)
	}
	s.Guards[0].Config.Rule = detect.Any
	if _, err := eval.Run(t.Context(), s, eval.Options{}); !errors.Is(err, detect.ErrMismatch) {
		t.Errorf("a calibration for another rule gave %v", err)
	}
}
