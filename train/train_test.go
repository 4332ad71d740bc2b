package train_test

import (
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/train"
	"github.com/vitshield/vitshield/vit"
)

var colours = []string{"blue", "green", "red"}

// writeColours writes n noisy pictures of each colour into class folders.
func writeColours(dir string, n int) string {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	for class, name := range colours {
		for i := range n {
			img := image.NewRGBA(image.Rect(0, 0, 8, 8))
			for p := range 64 {
				c := [3]uint8{uint8(90 + random.IntN(40)), uint8(90 + random.IntN(40)), uint8(90 + random.IntN(40))}
				c[2-class] += 50
				img.SetRGBA(p%8, p/8, color.RGBA{c[0], c[1], c[2], 255})
			}
			var file strings.Builder
			must(0, pixels.EncodePNG(&file, img))
			write(filepath.Join(dir, name, fmt.Sprint(i, ".png")), file.String())
		}
	}
	return dir
}

func write(path, content string) {
	must(0, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
}

func colourData(t *testing.T) train.Data {
	o := train.DefaultDataOptions()
	o.Holdout = 1.0 / 3
	return must(train.Gather([]string{writeColours(filepath.Join(t.TempDir(), "set"), 6)}, o))
}

// smallViT is quick even under the race detector.
func smallViT(t *testing.T, p nn.Precision, change func(*vit.Config)) *vit.Model {
	c := testmodel.ViTConfig()
	c.Preprocess, c.PatchSize, c.Layers, c.Width, c.Heads, c.Hidden = pixels.Preprocess{Width: 8, Height: 8}, 4, 1, 16, 2, 16
	if change != nil {
		change(&c)
	}
	return must(vit.New(t.Context(), c, nn.Init(1, nn.FanIn), nn.LoadOptions{Precision: p}))
}

func accuracy(t *testing.T, m nn.Model, d train.Data, eps float32) (clean, attacked float64) {
	clean, attacked, err := train.Accuracy(t.Context(), m, d.Test, eps, nil)
	return must(clean, err), attacked
}

func TestHeadLearnsOnEveryBackbone(t *testing.T) {
	d := colourData(t)
	for name, backbone := range map[string]nn.Model{
		"classifier":     smallViT(t, nn.F32, nil),
		"headless":       smallViT(t, nn.F32, func(c *vit.Config) { c.Classes = nil }),
		"two heads":      smallViT(t, nn.F32, func(c *vit.Config) { c.DistillationToken, c.Pooling = true, vit.BothTokens }),
		"class and mean": smallViT(t, nn.F32, func(c *vit.Config) { c.LayerScale, c.Pooling = true, vit.ClassAndMean }),
		"ResNet":         open(t, "../convnet/testdata/resnet18"),
	} {
		o, dir := train.DefaultHeadOptions(), t.TempDir()
		o.Precision = nn.BF16
		if err := must(train.Head(t.Context(), backbone, d, o)).Save(dir); err != nil {
			t.Fatal(name, err)
		}
		m := open(t, dir)
		if got, _ := accuracy(t, m, d, 0); got != 1 || !slices.Equal(m.Info().Classes, colours) {
			t.Errorf("%s: accuracy %g on the classes %q", name, got, m.Info().Classes)
		}
	}
}

func TestHeadLeavesTheBackboneUnrounded(t *testing.T) {
	backbone, d, o := smallViT(t, nn.F32, nil), colourData(t), train.DefaultHeadOptions()
	o.Precision = nn.BF16
	m := must(train.Head(t.Context(), backbone, d, o))
	want, got := make([]float32, 16*16), make([]float32, 16*16)
	must(0, errors.Join(backbone.Params().Read("blocks.0.mlp.fc1.weight", 0, want), m.Params().Read("blocks.0.mlp.fc1.weight", 0, got)))
	wantClose(t, "weights", want, got, 0)

	if _, err := train.Head(t.Context(), smallViT(t, nn.BF16, nil), d, o); err == nil || !strings.Contains(err.Error(), "rounded") {
		t.Errorf("a backbone in bf16 gave %v", err)
	}
}

func TestAdversarialTrainingResistsPGD(t *testing.T) {
	const eps = 16.0 / 255
	d, o := colourData(t), train.DefaultClassifierOptions()
	start := must(train.Head(t.Context(), smallViT(t, nn.F32, nil), d, train.DefaultHeadOptions()))
	o.Epochs, o.Adam.Rate, o.Chunk, o.Eps = 40, 5e-3, 16, eps
	_, before := accuracy(t, start, d, eps)
	clean, after := accuracy(t, must(train.Classifier(t.Context(), start, d, o)), d, eps)
	if before > 0.5 || after < 1 || clean < 1 {
		t.Errorf("accuracy under attack went from %g to %g, and is %g without", before, after, clean)
	}
}

func TestMAELearnsFromScratch(t *testing.T) {
	c, d, o := train.DefaultMAEConfig(), colourData(t), train.DefaultMAEOptions(true)
	c.Preprocess.Width, c.Preprocess.Height, c.PatchSize = 8, 8, 2
	c.Encoder = mae.Stack{Layers: 1, Width: 16, Heads: 2, Hidden: 16}
	c.Decoder = c.Encoder
	start := must(mae.New(t.Context(), c, mae.Init(c, 1), f32))
	o.Epochs, o.Adam.Rate, o.Chunk = 30, 1e-2, 16
	run := train.Run{Out: t.TempDir(), Data: d, Options: o}
	report := must(run.MAE(t.Context(), start))
	m := must(mae.Load(t.Context(), os.DirFS(run.Out), f32))
	before, after := report.Before, report.Loss
	if after > before/4 || m.ID() == start.ID() {
		t.Errorf("the loss went from %g to %g, and the ID from %s to %s", before, after, start.ID(), m.ID())
	}
}

func TestResume(t *testing.T) {
	d, start, o := colourData(t), smallViT(t, nn.F32, nil), train.DefaultClassifierOptions()
	o.Batch, o.Eps, o.Steps = 5, 0.01, 1
	want := must(train.Classifier(t.Context(), start, d, o)).Info().ID

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.State, o.Progress = filepath.Join(t.TempDir(), "state"), func(nn.Progress) { cancel() }
	if _, err := train.Classifier(ctx, start, d, o); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	steps := 0
	o.Progress = func(nn.Progress) { steps++ }
	if got := must(train.Classifier(t.Context(), start, d, o)).Info().ID; got != want || steps != 8 {
		t.Errorf("%d more steps gave the model %s, want 8 and %s", steps, got, want)
	}

	d.Train[0] = d.Test[0]
	if _, err := train.Classifier(t.Context(), start, d, o); err == nil || !strings.Contains(err.Error(), "can't resume") {
		t.Errorf("a changed image gave %v", err)
	}
}

func TestAStateOfTheFirstReleaseResumes(t *testing.T) {
	start, data := open(t, "testdata/vit"), train.DefaultDataOptions()
	data.Classes = start.Info().Classes
	run := train.Run{Out: filepath.Join(t.TempDir(), "out"), Options: train.DefaultClassifierOptions()}
	run.Data = must(train.Gather([]string{"testdata/images"}, data))
	write(run.Out+".state", string(must(os.ReadFile("testdata/v1/out.state"))))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	step := 0
	run.Options.Epochs, run.Options.Precision = 100000, nn.F32
	run.Options.Progress = func(p nn.Progress) {
		step = p.Step
		cancel()
	}
	if _, err := run.Classifier(ctx, start, train.Classifier); !errors.Is(err, context.Canceled) || step < 2 {
		t.Errorf("it went on at step %d, with %v", step, err)
	}
}

func TestARunKeepsItsFeaturesAndScoresEachClass(t *testing.T) {
	backbone, dir := smallViT(t, nn.F32, nil), t.TempDir()
	run := train.Run{Out: filepath.Join(dir, "unbroken"), Data: colourData(t), Options: train.DefaultHeadOptions()}
	run.Data.Test[0].Label = (run.Data.Test[0].Label + 1) % 3
	report := must(run.Classifier(t.Context(), backbone, train.Head))
	for label, class := range report.ByClass {
		want := 1.0
		if label == run.Data.Test[0].Label {
			want = 2.0 / 3
		}
		if class.Name != colours[label] || class.Accuracy != want || len(report.ByClass) != 3 {
			t.Errorf("got %+v, want an accuracy of %g", class, want)
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	run.Out = filepath.Join(dir, "stopped")
	run.Options.Pass = func(stage string, done, _ int) {
		if stage == "features" && done == 5 {
			cancel()
		}
	}
	_, err := run.Classifier(ctx, backbone, train.Head)
	if kept, _ := os.ReadDir(run.Out + ".work"); !errors.Is(err, context.Canceled) || len(kept) < 5 || !run.Started() {
		t.Fatalf("got %v, and kept %v", err, kept)
	}
	must(run.Classifier(t.Context(), backbone, train.Head))
	same := open(t, run.Out).Info().ID == open(t, filepath.Join(dir, "unbroken")).Info().ID
	if left := must(os.ReadDir(dir)); !same || len(left) != 2 {
		t.Errorf("the weights are the same: %v; the folder holds %v", same, left)
	}
}

func TestEveryBrokenImageIsNamedAtOnce(t *testing.T) {
	d, o := colourData(t), train.DefaultHeadOptions()
	write(d.Test[1].Path, "half a file")
	write(d.Train[1].Path, "half a file")
	o.Progress = func(nn.Progress) { t.Error("a step was taken") }
	own := train.Data{Train: d.Train, Test: d.Test, Classes: d.Classes}
	_, training := train.Head(t.Context(), smallViT(t, nn.F32, nil), own, o)
	_, gathering := train.Gather([]string{filepath.Dir(filepath.Dir(d.Test[1].Path))}, train.DefaultDataOptions())
	for _, text := range []string{fmt.Sprint(training), fmt.Sprint(gathering)} {
		if !strings.Contains(text, d.Test[1].Path) || !strings.Contains(text, d.Train[1].Path) {
			t.Errorf("got %s", text)
		}
	}
}

func TestCopiesStayOnOneSide(t *testing.T) {
	dir := writeColours(t.TempDir(), 10)
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*", "*.png"))) {
		img := pixels.FromImage(must(pixels.Open(path))).Round()
		for version := range 3 {
			img.Pix[4*version]++
			var file strings.Builder
			must(0, pixels.EncodePNG(&file, img))
			write(fmt.Sprint(path, "-", version, ".png"), file.String())
		}
	}
	for name, c := range map[string]struct {
		change              func(*train.DataOptions)
		train, test, copies int
	}{
		"set aside": {func(*train.DataOptions) {}, 108, 3, 9},
		"named":     {func(o *train.DataOptions) { o.Test = []string{filepath.Join(dir, "red", "1.png")} }, 116, 1, 3},
		"vouched":   {func(o *train.DataOptions) { o.NoCopies = true }, 108, 12, 0},
	} {
		o := train.DefaultDataOptions()
		c.change(&o)
		d := must(train.Gather([]string{dir}, o))
		if len(d.Train) != c.train || len(d.Test) != c.test || d.Copies != c.copies {
			t.Errorf("%s: %d to train on, %d to test and %d copies", name, len(d.Train), len(d.Test), d.Copies)
		}
		for _, tested := range d.Test {
			isCopy := func(s dataset.Sample) bool { return strings.HasPrefix(s.Path, tested.Path) }
			if !o.NoCopies && slices.ContainsFunc(d.Train, isCopy) {
				t.Errorf("%s: a copy of %s is trained on", name, tested.Path)
			}
		}
	}
}

func TestGather(t *testing.T) {
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	for _, name := range []string{"flat", "parts/train", "only/train", "secret/train"} {
		writeColours(at(name), 10)
	}
	writeColours(at("parts/test"), 2)
	write(at("secret/test/1.png"), "")
	write(at("other/pink/1.png"), "")
	write(at("other/grey/1.png"), "")

	type counts struct {
		Train, Test [3]int
		SetAside    bool
	}
	count := func(samples []dataset.Sample) (n [3]int) {
		for _, s := range samples {
			n[s.Label]++
		}
		return n
	}
	aside := counts{[3]int{9, 9, 9}, [3]int{1, 1, 1}, true}
	for name, c := range map[string]struct {
		paths, test []string
		share       float64
		want        counts
		failure     string
	}{
		"no parts":              {paths: []string{at("flat")}, want: aside},
		"named twice":           {paths: []string{at("flat"), at("flat")}, want: aside},
		"no test part":          {paths: []string{at("only")}, want: aside},
		"an unlabelled one":     {paths: []string{at("secret")}, want: aside},
		"a test part":           {paths: []string{at("parts")}, want: counts{Train: [3]int{10, 10, 10}, Test: [3]int{2, 2, 2}}},
		"a share":               {paths: []string{at("parts")}, share: 0.3, want: counts{Train: [3]int{3, 3, 3}, Test: [3]int{2, 2, 2}}},
		"named test images":     {paths: []string{at("flat")}, test: []string{at("parts")}, want: counts{Train: [3]int{10, 10, 10}, Test: [3]int{2, 2, 2}}},
		"a test image in train": {paths: []string{at("flat")}, test: []string{at("flat/red/1.png")}, want: counts{Train: [3]int{10, 10, 9}, Test: [3]int{0, 0, 1}}},
		"all for testing":       {paths: []string{at("flat")}, test: []string{at("flat")}, failure: "no images are left"},
		"other test classes":    {paths: []string{at("flat")}, test: []string{at("other")}, failure: `"grey"`},
		"no labels":             {paths: []string{at("flat/red")}, failure: "has no label"},
		"too large a share":     {paths: []string{at("flat")}, share: 20, failure: "share"},
	} {
		o := train.DefaultDataOptions()
		if o.Test = c.test; c.share != 0 {
			o.Share = c.share
		}
		d, err := train.Gather(c.paths, o)
		if err != nil || c.failure != "" {
			if c.failure == "" || !strings.Contains(fmt.Sprint(err), c.failure) {
				t.Errorf("%s: got %v, want %q", name, err, c.failure)
			}
			continue
		}
		if diff := cmp.Diff(c.want, counts{count(d.Train), count(d.Test), d.SetAside}); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAMultiLabelModelGetsAHeadForOneLabel(t *testing.T) {
	start := smallViT(t, nn.F32, func(c *vit.Config) { c.Classes, c.MultiLabel = colours, true })
	if must(train.Classifier(t.Context(), start, colourData(t), train.DefaultClassifierOptions())).Info().MultiLabel {
		t.Error("a head that was trained with a softmax is read with sigmoids")
	}
}
