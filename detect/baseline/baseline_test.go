package baseline

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/stats"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/nn"
)

func stream(images []image.Image) Images {
	return func(yield func(image.Image, error) bool) {
		for _, img := range images {
			if !yield(img, nil) {
				return
			}
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func fgsm(t *testing.T, m nn.Model, clean []image.Image) (attacked []image.Image) {
	tape := nn.NewTape(t.Context())
	for _, img := range clean {
		attacked = append(attacked, must(attack.Run(tape, attack.NewFGSM(16.0/255), m, img, -1, attack.AtInput)).Image)
	}
	return attacked
}

// counted counts the passes of a model.
type counted struct {
	nn.Model
	passes atomic.Int32
}

func (c *counted) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	c.passes.Add(1)
	return c.Model.Forward(t, x, p)
}

func TestSupervisedDetectorsNeedOnePassAndLearn(t *testing.T) {
	ctx, m, images := t.Context(), &counted{Model: testmodel.NewViT()}, testmodel.Images(50, 1)
	attacked := fgsm(t, m.Model, images[20:])
	r := must(NewReference(ctx, m, stream(images[:20])))
	clean, bad := must(r.Measure(ctx, stream(images[20:]), 1)), must(r.Measure(ctx, stream(attacked), 1))
	fits := []func(context.Context, []Features, []Features) (*Learned, error){r.FitKDBU, r.FitLID, r.FitMSCN}
	var detectors []*Learned
	for _, fit := range fits {
		d := must(fit(ctx, clean[:20], bad[:20]))
		if detectors = append(detectors, d); d.String() == must(fit(ctx, clean[1:20], bad[:20])).String() {
			t.Errorf("%s: other weights have the same description", d.Name())
		}
	}
	if got := m.passes.Load(); got != 80 {
		t.Errorf("%d passes for 80 images", got)
	}
	judge := func(d *Learned, features []Features) (scores []float32) {
		for _, f := range features {
			scores = append(scores, must(d.Judge(f)))
		}
		return scores
	}
	if auc := stats.AUC(judge(detectors[2], clean[20:]), judge(detectors[2], bad[20:])); auc < 0.95 {
		t.Errorf("MSCN tells FGSM from smooth pictures with an AUC of %v", auc)
	}
	for _, d := range detectors {
		scores := must(mapImages(ctx, detect.Config{Model: m}, stream(attacked[:3]), 1, func(e *detect.Evidence) (float32, error) {
			return d.Score(e).Data[0], nil
		}))
		near(t, d.Name()+" from the image and from its features", judge(d, bad[:3]), scores, 1e-4, 1e-4)
	}

	for want, err := range map[string]error{
		"is in the reference":        second(r.Measure(ctx, stream(images[:1]), 1)),
		"more than 10 different":     second(NewReference(ctx, m, stream(slices.Repeat(images[:5], 4)))),
		"two or more":                second(r.FitLID(ctx, clean, nil)),
		"3 finite features":          second(r.FitLID(ctx, clean, make([]Features, 2))),
		"2 finite features":          second(detectors[0].Judge(Features{KDBU: []float32{0, float32(math.NaN())}})),
		"no images to train":         second(TrainGAN(ctx, m, stream(nil), TrainOptions{})),
		"both clean and attacked":    second(RankLayers(nil, nil)),
		"unreadable":                 second(r.Measure(ctx, func(yield func(image.Image, error) bool) { yield(nil, errors.New("unreadable")) }, 1)),
		"transformer that shows its": second(NewARMRO(passThrough{})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func second[T any](_ T, err error) error { return err }

func TestReconstructorsLearn(t *testing.T) {
	ctx, m, images := t.Context(), testmodel.NewViT(), testmodel.Images(21, 2)
	for name, train := range map[string]func(steps int) detect.Restorer{
		"autoencoder": func(steps int) detect.Restorer {
			return must(TrainAutoencoder(ctx, m, stream(images[1:]), TrainOptions{Steps: steps})).View
		},
		"GAN": func(steps int) detect.Restorer {
			return must(TrainGAN(ctx, m, stream(images[1:]), TrainOptions{Steps: steps})).View
		},
	} {
		tape := nn.NewTape(ctx)
		e := detect.Config{Model: m}.Evidence(tape, tape.Input(images[0], m.Info().Preprocess))
		before, after := ReconstructionLoss{View: train(1)}, ReconstructionLoss{View: train(40)}
		if from, to := before.Score(e).Data[0], after.Score(e).Data[0]; !(to < 0.8*from) {
			t.Errorf("%s: the error on a new image went from %v to %v", name, from, to)
		}
		if before.String() == after.String() || before.String() != (ReconstructionLoss{View: train(1)}).String() {
			t.Errorf("%s: %q doesn't follow the weights", name, before)
		}
		if got := after.View.Restore(tape, tape.Zeros(1, 14, 19, 3)).Shape(); !slices.Equal(got, []int{1, 14, 19, 3}) {
			t.Errorf("%s gave the shape %v", name, got)
		}
	}
}

// The score must be lower a step against the gradient than a step along it, even where the gradient is approximate.
func TestEveryDetectorCalibratesAndHasAGradient(t *testing.T) {
	ctx, m, images := t.Context(), testmodel.NewViT(), testmodel.Images(30, 3)
	r, attacked := must(NewReference(ctx, m, stream(images[:12]))), fgsm(t, m, images[12:21])
	clean, bad := must(r.Measure(ctx, stream(images[12:20]), 1)), must(r.Measure(ctx, stream(attacked[:8]), 1))
	view, brief := mae.Recovery{Model: testmodel.NewMAE(), Ratio: 0.5, Masks: 2}, TrainOptions{Steps: 2}
	c := detect.Config{Model: m, Rule: detect.Vote(2), Detectors: []detect.Detector{
		must(r.FitKDBU(ctx, clean, bad)), must(r.FitLID(ctx, clean, bad)), must(r.FitMSCN(ctx, clean, bad)),
		must(TrainAutoencoder(ctx, m, stream(images[:2]), brief)), must(TrainGAN(ctx, m, stream(images[:2]), brief)),
		FeatureSqueezing{}, must(NewARMRO(m)), ReconstructionLoss{View: view}, Divergence{View: view, Temperature: 40},
	}}
	guard := must(detect.New(c, must(detect.Calibrate(ctx, c, stream(images[21:]), detect.CalibrateOptions{FPR: 0.1})), detect.Options{FPR: 0.1}))
	if v := must(guard.Check(ctx, attacked[8])); len(v.Scores) != 9 {
		t.Errorf("the scores are %v", v.Scores)
	}
	for _, d := range c.Detectors {
		tape := nn.NewTape(ctx)
		score := func(x nn.Tensor) nn.Tensor {
			tape.Seed(nn.Seed{})
			return d.Score(c.Evidence(tape, x))
		}
		x := tape.Watch(tape.Input(attacked[8], m.Info().Preprocess))
		if err := tape.Backward(score(x)); err != nil {
			t.Fatalf("%s: %v", d.Name(), err)
		}
		grad := flat(tape.Grad(x))
		length := tape.Sqrt(tape.Dot(grad, grad)).Data[0]
		step := tape.Scale(tape.Grad(x), 0.1/length)
		if down, up := score(tape.Sub(x.Detach(), step)), score(tape.Add(x.Detach(), step)); !(down.Data[0] < up.Data[0]) {
			t.Errorf("%s is %v against its gradient, and %v along it", d.Name(), down.Data, up.Data)
		}
	}
}

func TestARMROPaintsTheMostAttendedPatches(t *testing.T) {
	m, tape := testmodel.NewViT(), nn.NewTape(t.Context())
	x, trace, a := tape.Input(testmodel.Images(1, 4)[0], m.Info().Preprocess), tape.Trace(nn.Probs), must(NewARMRO(m))
	m.Forward(tape, x, nn.Probe{Hook: trace})
	var received [17]float32
	for i, p := range trace.At(nn.Probs, 1).Data {
		received[i%17] += p
	}
	fifth := slices.Sorted(slices.Values(received[1:]))[16-5]
	want, mean := tape.Clone(x), tape.Mean(x.Reshape(32*32, 3), 0).Data
	for i := range 32 * 32 {
		if received[1+i/32/8*4+i%32/8] >= fifth {
			copy(want.Data[3*i:], mean)
		}
	}
	near(t, "the view", want.Data, a.Restore(tape, x).Data, 0, 1e-6)
	if got := must(a.Predict(detect.Config{Model: m}.Evidence(tape, x))); got.Label != nn.Argmax(m.Forward(tape, want, nn.Probe{}).Data) {
		t.Errorf("the label %d is not that of the painted image", got.Label)
	}
}

func TestLayersComeFromOnePairOfPasses(t *testing.T) {
	m, images := &counted{Model: testmodel.NewViT()}, testmodel.Images(6, 5)
	c := detect.Config{Model: m, Views: []detect.Restorer{detect.DefaultWarp()}}
	choice := must(ChooseLayer(t.Context(), c, stream(images), stream(fgsm(t, m.Model, images)), 1))
	if got := m.passes.Load(); got != 24 || len(choice.CLS) != 3 {
		t.Errorf("%d passes for 12 images gave %+v", got, choice)
	}
	clean := []LayerScores{{[]float32{1, 1, 1}, []float32{1, 1, 1}}}
	attacked := []LayerScores{{[]float32{2, 2, 1}, []float32{0, 1, 2}}}
	if got := fmt.Sprint(must(RankLayers(clean, attacked))); got != "{1 [1 1 0.5] [0 0.5 1]}" {
		t.Errorf("got %s", got)
	}
}
