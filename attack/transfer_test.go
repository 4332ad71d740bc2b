package attack

import (
	"bytes"
	"image"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

var trainingImages = testmodel.Images(4, 5)

func trainedRefiner(t *testing.T, surrogate nn.Model, epochs int) *Refiner {
	t.Helper()
	o := DefaultRefinerOptions()
	o.Epochs, o.Adam.Rate = epochs, 0.003
	r, err := TrainRefiner(t.Context(), surrogate, 4, func(i int) (image.Image, int, error) { return trainingImages[i], -1, nil }, o)
	must(t, err)
	return r
}

func TestRefinerLearnsAndReloads(t *testing.T) {
	m, tape := testmodel.NewViT(), seeded(t)
	r := trainedRefiner(t, m, 15)
	x, y := loadBatch(tape, m, func(i int) (image.Image, int, error) { return trainingImages[i], -1, nil }, []int{0, 1, 2, 3})
	early := func(loss nn.Loss) float32 {
		return tape.Mean(tape.Sub(loss(tape, m, x, y), nn.CrossEntropyLoss(tape, m, x, y)), 0).Data[0]
	}
	refined := early(r.Loss)
	if plain := early(SelfEnsemble{}.Loss); !(refined < plain/2) {
		t.Errorf("the early exits' loss is %g with the modules, and %g without", refined, plain)
	}

	var file bytes.Buffer
	must(t, r.Save(&file))
	saved := file.Bytes()
	fsys := fstest.MapFS{
		"good": {Data: saved}, "cut": {Data: saved[:len(saved)/2]},
		"later": {Data: bytes.Replace(saved, []byte(`"version":"1"`), []byte(`"version":"2"`), 1)},
		"other": {Data: bytes.Replace(saved, []byte("token"), []byte("other"), 1)},
	}
	loaded, err := LoadRefiner(t.Context(), fsys, "good", m)
	must(t, err)
	if got := early(loaded.Loss); got != refined {
		t.Errorf("the loss is %g after loading, and was %g", got, refined)
	}
	for name, want := range map[string]string{"cut": "cut", "later": `version is "2"`, "other": "doesn't hold"} {
		_, err := LoadRefiner(t.Context(), fsys, name, m)
		wantError(t, err, want)
	}
	stranger := alter(m, func(i *nn.Info) { i.ID = "stranger" })
	_, err = LoadRefiner(t.Context(), fsys, "good", stranger)
	wantError(t, err, "not for this one")
	_, err = Run(seeded(t), NewTR(0.03, r), stranger, testmodel.Images(1, 1)[0], -1, AtFile)
	wantError(t, err, "not for this one")
}

func TestSelfEnsembleReadsEveryBlock(t *testing.T) {
	m, tape := testmodel.NewViT(), seeded(t)
	x, y, head := tape.Input(trainingImages[0], m.Info().Preprocess), []int{3}, m.Info().Head
	var want float32
	for depth := 1; depth <= m.Info().Layers; depth++ {
		want += tape.CrossEntropy(head.Classify(tape, head.Norm(tape, m.Forward(tape, x, nn.Probe{Depth: depth}))), y).Data[0]
	}
	if diff := cmp.Diff(want, SelfEnsemble{}.Loss(tape, m, x, y).Data[0], cmpopts.EquateApprox(1e-4, 0)); diff != "" {
		t.Error(diff)
	}
}

// stages is two stages of two blocks, each of which adds its input to itself.
type stages struct{}

func (stages) Info() nn.Info { return nn.Info{Sites: nn.Branch} }

func (stages) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	for layer, shape := range [][]int{{2, 1}, {2, 1}, {1, 2}, {1, 2}} {
		x = x.Reshape(shape...)
		x = t.Add(x, p.Tap(t, nn.Site{Kind: nn.Branch, Layer: layer}, x))
	}
	return x
}

func TestSkipGradientSparesTheStartOfEachStage(t *testing.T) {
	tape := seeded(t)
	x := tape.Watch(tape.Zeros(1, 2))
	must(t, tape.Backward(SkipGradient(0.5).Loss(tape, stages{}, x, []int{0})))
	if got, want := tape.Grad(x).Data[1], float32(0.5*2*1.5*2*1.5); got != want {
		t.Errorf("slope = %g, want %g", got, want)
	}
}

func TestSurrogateOfAnotherSize(t *testing.T) {
	surrogate, _ := reference(t)
	m := alter(cropping(36), func(i *nn.Info) { i.Classes = make([]string, 5) })
	for _, at := range []At{AtFile, AtInput} {
		tape := seeded(t)
		before, _ := nn.Classify(tape, surrogate, trainingImages[0])
		r, err := Run(tape, Transfer{NewPGD(0.2), surrogate}, m, trainingImages[0], before.Label, at)
		must(t, err)
		if after, _ := nn.Classify(tape, surrogate, r.Image); after.Label == before.Label {
			t.Errorf("at %v, the surrogate is not fooled", at)
		}
	}
}

func TestDiversifyShrinksOntoBlack(t *testing.T) {
	tape := seeded(t)
	white := tape.Shift(tape.Zeros(1, 40, 40, 3), 1)
	for range 5 {
		levels := slices.Sorted(slices.Values((&pixels.Image{Pix: diversify(tape, white, 1).Data, Width: 40, Height: 40}).Round().Pix))
		black := slices.Index(levels, 255)
		if !slices.Contains([]int{40*40 - 36*36, 40*40 - 37*37, 40*40 - 38*38, 40*40 - 39*39}, black/3) || levels[max(0, black-1)] != 0 {
			t.Errorf("%d values are not white", black)
		}
	}
}
