package train

import (
	"cmp"
	"context"
	"fmt"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// DefaultMAEConfig returns the size and normalisation of facebook/vit-mae-base, to change for a model that is trained from scratch.
func DefaultMAEConfig() mae.Config {
	return mae.Config{
		Preprocess: pixels.Preprocess{Width: 224, Height: 224, Filter: pixels.Bilinear},
		Mean:       [3]float32{0.485, 0.456, 0.406}, Std: [3]float32{0.229, 0.224, 0.225}, PatchSize: 16, Epsilon: 1e-6,
		Encoder: mae.Stack{Layers: 12, Width: 768, Heads: 12, Hidden: 3072},
		Decoder: mae.Stack{Layers: 8, Width: 512, Heads: 16, Hidden: 2048},
	}
}

// MAE trains a masked autoencoder to predict the patches that random masks hide. To train from scratch, start from mae.New with mae.Init.
func MAE(ctx context.Context, start *mae.Model, d Data, o Options) (*mae.Model, error) {
	if err := cmp.Or(o.Validate(), start.Params().CheckUnrounded()); err != nil {
		return nil, err
	}
	c := start.Config()
	c.MaskRatio = o.MaskRatio
	m, err := mae.New(ctx, c, start.Params(), o.trainable())
	if err != nil {
		return nil, err
	}
	data, err := d.fingerprint(ctx, o.Pass)
	if err != nil {
		return nil, err
	}
	o.Data += fmt.Sprintf("images %s, model %s, %s, mask ratio %g", data, m.ID(), geometry(c.Preprocess), o.MaskRatio)
	err = nn.Fit(ctx, m.Params(), len(d.Train), func(t *nn.Tape, items []int) nn.Tensor {
		x, _ := inputs(t, d.Train, items, c.Preprocess)
		return m.Loss(t, x, m.RandomMasks(t, len(items), o.MaskRatio))
	}, o.FitOptions)
	if err != nil {
		return nil, err
	}
	return mae.New(ctx, c, m.Params(), exact)
}

// meanLoss returns an autoencoder's mean loss on the samples, at the precision of the options. Each sample has one
// mask, which is the same on every call, so that two models can be compared.
func meanLoss(ctx context.Context, m *mae.Model, samples []dataset.Sample, o Options) (float64, error) {
	m, err := mae.New(ctx, m.Config(), m.Params(), nn.LoadOptions{Precision: o.Precision})
	if err != nil {
		return 0, err
	}
	testing := stage{"testing", m.Config().Preprocess, []any{m.ID(), m.Precision(), o.MaskRatio}}
	losses, err := eachImage(ctx, testing, samples, o, func(t *nn.Tape, x nn.Tensor, _ int) float32 {
		return m.Loss(t, x, m.RandomMasks(t, 1, o.MaskRatio)).Data[0]
	})
	mean := 0.0
	for _, loss := range losses {
		mean += float64(loss) / float64(len(losses))
	}
	return mean, err
}
