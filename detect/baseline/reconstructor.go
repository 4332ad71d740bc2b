package baseline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// TrainOptions adjusts the training of a reconstructor. The zero value is ready.
type TrainOptions struct {
	// Steps counts the updates, each on eight crops; zero means 2,000.
	Steps int
	// Seed fixes the first weights, the crops and the noise.
	Seed uint64
}

// The networks are convolutions alone, so they learn from small crops and run on whole images.
const (
	cropSide, cropsPerImage = 32, 8
	noise                   = 0.025
)

// TrainAutoencoder trains MagNet's denoising autoencoder (Meng and Chen, 2017) on clean images, as a model would see them, and
// returns its detector, named "dae".
func TrainAutoencoder(ctx context.Context, m nn.Model, clean Images, o TrainOptions) (ReconstructionLoss, error) {
	r := &reconstructor{kind: "autoencoder"}
	layers := declare(&r.params, "autoencoder", 3, conv{3, 3, 1}, conv{3, 3, 1}, conv{3, 1, 1})
	r.forward = func(t *nn.Tape, x nn.Tensor) nn.Tensor { return sigmoid(t, layers.forward(t, x, centredSigmoid)) }
	err := r.train(ctx, m, clean, o, 0.02, squaredError)
	if err != nil {
		return ReconstructionLoss{}, err
	}
	return ReconstructionLoss{View: r, Key: "dae"}, nil
}

// TrainGAN trains an encoder and decoder to restore clean images, against a discriminator, and returns its detector, named "gan".
func TrainGAN(ctx context.Context, m nn.Model, clean Images, o TrainOptions) (Divergence, error) {
	const shrink = 4
	r := &reconstructor{kind: "GAN"}
	generator := declare(&r.params, "generator", 3,
		conv{16, 3, 2}, conv{16, 3, 1}, conv{32, 3, 2}, conv{32, 3, 1}, // the encoder
		conv{32, 3, 1}, conv{3 * shrink * shrink, 3, 1})
	discriminator := declare(&r.params, "discriminator", 3, conv{8, 3, 2}, conv{16, 3, 2}, conv{16, 3, 2}, conv{16, 3, 1}, conv{2, 1, 1})
	r.forward = func(t *nn.Tape, x nn.Tensor) nn.Tensor {
		y := generator.forward(t, x, (*nn.Tape).GELU)
		down, across := y.Dim(1), y.Dim(2)
		blocks := nn.Patches{Size: shrink, Std: [3]float32{1, 1, 1}, ChannelsLast: true}
		y = t.Unpatchify(y.Reshape(x.Dim(0), down*across, y.Dim(3)), blocks, shrink*down, shrink*across)
		return sigmoid(t, t.Slice(t.Slice(y, 1, 0, x.Dim(1)), 2, 0, x.Dim(2)))
	}
	judge := func(t *nn.Tape, x nn.Tensor, class int) nn.Tensor {
		logits := t.Mean(t.Mean(discriminator.forward(t, x, (*nn.Tape).GELU), 1), 1)
		return t.CrossEntropy(logits, slices.Repeat([]int{class}, x.Dim(0)))
	}
	err := r.train(ctx, m, clean, o, 0.003, func(t *nn.Tape, restored, clean nn.Tensor) nn.Tensor {
		// Reversing the gradient on its way into the generator plays both sides of the game in one step.
		const adversarial = 1e-3
		game := t.Add(judge(t, clean, 0), judge(t, t.ScaleGrad(restored, -1), 1))
		return t.Add(squaredError(t, restored, clean), t.Scale(game, adversarial))
	})
	if err != nil {
		return Divergence{}, err
	}
	return Divergence{View: r, Temperature: 10, Key: "gan"}, nil
}

// A reconstructor is a trained network as a detect.Restorer.
type reconstructor struct {
	kind    string
	params  nn.Params
	forward func(t *nn.Tape, x nn.Tensor) nn.Tensor
}

func (r *reconstructor) Restore(t *nn.Tape, x nn.Tensor) nn.Tensor { return r.forward(t, x) }

func (r *reconstructor) String() string { return r.kind + " " + r.params.ID() }

func (r *reconstructor) train(ctx context.Context, m nn.Model, clean Images, o TrainOptions, rate float32,
	loss func(t *nn.Tape, restored, clean nn.Tensor) nn.Tensor,
) error {
	if o.Steps < 0 || o.Steps > 1e6 {
		return fmt.Errorf("the number of steps must be from 1 to a million, not %d", o.Steps)
	}
	size := m.Info().Preprocess
	side := min(cropSide, size.Width, size.Height)
	perImage, err := mapImages(ctx, detect.Config{Model: m}, clean, o.Seed, func(e *detect.Evidence) (crops [][]float32, _ error) {
		t := e.Tape
		for range cropsPerImage {
			top, left := t.Rand().IntN(size.Height-side+1), t.Rand().IntN(size.Width-side+1)
			crops = append(crops, slices.Clone(t.Slice(t.Slice(e.Input, 1, top, top+side), 2, left, left+side).Data))
		}
		return crops, nil
	})
	if err != nil {
		return err
	}
	crops := slices.Concat(perImage...)
	if len(crops) == 0 {
		return errors.New("there are no images to train the " + r.kind + " on")
	}
	if err := r.params.Load(ctx, nn.Init(o.Seed, nn.FanIn), nn.LoadOptions{Precision: nn.F32, Trainable: true}); err != nil {
		return err
	}
	fit := nn.DefaultFitOptions(rate)
	fit.Epochs, fit.Batch, fit.Seed = 1, fit.Chunk, o.Seed
	return nn.Fit(ctx, &r.params, fit.Batch*cmp.Or(o.Steps, 2000), func(t *nn.Tape, items []int) nn.Tensor {
		x, noisy := t.Empty(len(items), side, side, 3), t.Empty(len(items), side, side, 3)
		for i := range items {
			copy(x.Item(i), crops[t.Rand().IntN(len(crops))])
		}
		for i, v := range x.Data {
			noisy.Data[i] = min(max(v+noise*float32(t.Rand().NormFloat64()), 0), 1)
		}
		return loss(t, r.forward(t, noisy), x)
	}, fit)
}

type conv struct{ out, size, stride int }

// A stack is convolutions in a row.
type stack struct {
	convs   []conv
	weights []nn.Linear
}

func declare(ps *nn.Params, name string, in int, convs ...conv) stack {
	s := stack{convs: convs}
	for i, c := range convs {
		s.weights, in = append(s.weights, ps.ExactLinear(fmt.Sprint(name, ".", i), c.out, c.size, c.size, in)), c.out
	}
	return s
}

// forward centres the pixels, and puts the activation between the layers.
func (s stack) forward(t *nn.Tape, x nn.Tensor, activation func(*nn.Tape, nn.Tensor) nn.Tensor) nn.Tensor {
	x = centre(t, x)
	for i, c := range s.convs {
		if i > 0 {
			x = activation(t, x)
		}
		x = t.Conv(x, s.weights[i], c.stride)
	}
	return x
}

// centre maps [0,1] to [−2,2]. The next layer could do so itself, but would need many more steps to learn it.
func centre(t *nn.Tape, x nn.Tensor) nn.Tensor { return t.Shift(t.Scale(x, 4), -2) }

func centredSigmoid(t *nn.Tape, x nn.Tensor) nn.Tensor { return centre(t, sigmoid(t, x)) }

func sigmoid(t *nn.Tape, x nn.Tensor) nn.Tensor {
	y := t.Empty(x.Shape()...)
	for i, v := range x.Data {
		y.Data[i] = float32(1 / (1 + math.Exp(-float64(v))))
	}
	return t.Custom(y, func(grad []float32, into [][]float32) {
		for i, v := range y.Data {
			into[0][i] += grad[i] * v * (1 - v)
		}
	}, x)
}

func squaredError(t *nn.Tape, a, b nn.Tensor) nn.Tensor {
	difference := flat(t.Sub(a, b))
	return t.Mean(t.Mul(difference, difference), 1)
}
