package attack

import (
	"context"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/nn"
)

// An Example gives training image i and its label, or −1 for the surrogate's own answer.
type Example func(i int) (img image.Image, label int, err error)

// DefaultRefinerOptions returns the settings for [TrainRefiner]: one epoch, as in the paper, in batches of eight.
func DefaultRefinerOptions() nn.FitOptions {
	o := nn.DefaultFitOptions(3e-4)
	o.Epochs, o.Batch, o.Chunk = 1, 8, 8
	return o
}

// TrainRefiner trains Token Refinement's modules on n images, so that each block of the surrogate, which is left as it is,
// classifies them well. Batch normalisation works within each Chunk.
func TrainRefiner(ctx context.Context, surrogate nn.Model, n int, example Example, o nn.FitOptions) (*Refiner, error) {
	info := surrogate.Info()
	r, err := declareRefiner(info)
	if err != nil {
		return nil, err
	}
	if err := r.params.Load(ctx, firstModules{info.Tokens.Width, o.Seed}, nn.LoadOptions{Precision: info.Precision, Trainable: true}); err != nil {
		return nil, err
	}
	loss := func(t *nn.Tape, items []int, moments momentSource) nn.Tensor {
		x, y := loadBatch(t, surrogate, example, items)
		if t.Err() != nil {
			return t.Zeros(len(items))
		}
		return r.loss(t, surrogate, x, y, moments)
	}
	o.Data += " " + info.ID
	o.Frozen = func(p *nn.Param) bool { return strings.HasSuffix(p.Name(), ".moments") }
	if err := nn.Fit(ctx, &r.params, n, func(t *nn.Tape, items []int) nn.Tensor { return loss(t, items, batchMoments) }, o); err != nil {
		return nil, err
	}

	// The moments are measured once the weights have settled. A running average would lag them in a short run.
	const momentImages = 64
	t, final := nn.NewTape(ctx), withMoments{&r.params, map[string][]float32{}}
	sample := rand.New(rand.NewChaCha8(nn.SeedFor(o.Seed, "moments"))).Perm(n)[:min(n, momentImages)]
	for items := range slices.Chunk(sample, o.Chunk) {
		t.Reset(ctx)
		loss(t, items, func(t *nn.Tape, stored *nn.Param, rows nn.Tensor) nn.Tensor {
			both := batchMoments(t, stored, rows)
			final.add(stored.Name(), both.Data, float32(len(items))/float32(len(sample)))
			return both
		})
		if err := t.Err(); err != nil {
			return nil, err
		}
	}
	trained, _ := declareRefiner(info) // it has succeeded once
	if err := trained.params.Load(ctx, final, nn.LoadOptions{Precision: info.Precision}); err != nil {
		return nil, err
	}
	return trained, nil
}

func loadBatch(t *nn.Tape, m nn.Model, example Example, items []int) (nn.Tensor, []int) {
	info, inputs, labels := m.Info(), make([]nn.Tensor, len(items)), make([]int, len(items))
	for i, item := range items {
		img, label, err := example(item)
		if err == nil && label == -1 {
			var p nn.Prediction
			p, err = nn.Classify(t, m, img)
			label = p.Label
		}
		if err == nil {
			err = checkClass(info, "label", label)
		}
		if err != nil {
			t.Fail(err)
			return nn.Tensor{}, nil
		}
		inputs[i], labels[i] = t.Input(img, info.Preprocess), label
	}
	return t.Concat(0, inputs...), labels
}

func batchMoments(t *nn.Tape, _ *nn.Param, rows nn.Tensor) nn.Tensor {
	mean := t.Mean(rows, 0)
	centred := t.Sub(rows, mean)
	return t.Concat(0, mean, t.Mean(t.Mul(centred, centred), 0)).Reshape(2, rows.Dim(1))
}

// firstModules is the [nn.Source] of untrained modules. They pass the class token on as it is, so training starts from Self-Ensemble.
type firstModules struct {
	width int
	seed  uint64
}

func (firstModules) Check(string, []int) error { return nil }

func (f firstModules) Read(name string, offset int, dst []float32) error {
	random := rand.New(rand.NewChaCha8(nn.SeedFor(f.seed, fmt.Sprint(name, offset))))
	for i := range dst {
		switch at := offset + i; {
		case strings.HasSuffix(name, "conv.weight"):
			dst[i] = float32(random.NormFloat64() / math.Sqrt(float64(9*f.width)))
		case strings.HasSuffix(name, "norm.weight"), strings.HasSuffix(name, "class.weight") && at/f.width == at%f.width:
			dst[i] = 1
		default:
			dst[i] = 0
		}
	}
	return nil
}

// withMoments is the [nn.Source] of trained weights with measured moments.
type withMoments struct {
	*nn.Params
	moments map[string][]float32
}

func (w withMoments) add(name string, values []float32, share float32) {
	if w.moments[name] == nil {
		w.moments[name] = make([]float32, len(values))
	}
	addScaled(w.moments[name], values, share, 1)
}

func (w withMoments) Read(name string, offset int, dst []float32) error {
	if values, ok := w.moments[name]; ok {
		copy(dst, values[offset:])
		return nil
	}
	return w.Params.Read(name, offset, dst)
}
