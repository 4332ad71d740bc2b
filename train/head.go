package train

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
)

// Head returns the backbone with a new linear head for the data's classes, in place of any that it has. Each image goes through the
// backbone once, and the head is fitted to the features, which are kept in memory.
func Head(ctx context.Context, backbone nn.Model, d Data, o Options) (Model, error) {
	if err := cmp.Or(o.Validate(), checkLabels(d.Train, d.Classes)); err != nil {
		return nil, err
	}
	data, err := d.fingerprint(ctx, o.Pass)
	if err != nil {
		return nil, err
	}
	o.Data += " " + data + " " + backbone.Info().ID
	h, err := fitHead(ctx, backbone, d, o)
	if err != nil {
		return nil, err
	}
	return models.Copy(ctx, backbone, h, exact)
}

// firstHead returns the settings for the head that a fine-tuning starts with.
func (o Options) firstHead() Options {
	first := DefaultHeadOptions()
	first.Precision, first.Seed = o.Precision, o.Seed
	first.Pass, first.Work = o.Pass, o.Work
	return first
}

func fitHead(ctx context.Context, backbone nn.Model, d Data, o Options) (*nn.LinearHead, error) {
	rows, err := features(ctx, backbone, d.Train, o)
	if err != nil {
		return nil, err
	}
	mean, scale := standardize(rows)
	return headOn(ctx, rows, mean, scale, d, o)
}

// headOn fits a head to features that standardize has seen.
func headOn(ctx context.Context, rows [][]float32, mean []float32, scale float32, d Data, o Options) (*nn.LinearHead, error) {
	var ps nn.Params
	layer := ps.Linear("head", len(d.Classes), len(mean))
	h := &nn.LinearHead{Classes: d.Classes, Bias: make([]float32, len(d.Classes))}
	h.Weight = make([]float32, len(d.Classes)*len(mean))
	if err := ps.Load(ctx, h.Over(nil, "head"), nn.LoadOptions{Precision: nn.F32, Trainable: true}); err != nil {
		return nil, err
	}
	err := nn.Fit(ctx, &ps, len(rows), func(t *nn.Tape, items []int) nn.Tensor {
		x, labels := t.Empty(len(items), len(mean)), t.Ints(len(items))
		for i, item := range items {
			copy(x.Item(i), rows[item])
			labels[i] = d.Train[item].Label
		}
		return t.CrossEntropy(t.Linear(x, layer), labels)
	}, o.FitOptions)
	if err != nil {
		return nil, err
	}

	// The standardisation moves into the head, which then reads raw features.
	layer.Weight.Read(0, h.Weight)
	layer.Bias.Read(0, h.Bias)
	kernel.Scale(h.Weight, h.Weight, scale)
	for class := range h.Bias {
		h.Bias[class] -= kernel.Dot(h.Weight[class*len(mean):][:len(mean)], mean)
	}
	return h, nil
}

// features returns what the backbone's classifier would read of each image.
func features(ctx context.Context, backbone nn.Model, samples []dataset.Sample, o Options) ([][]float32, error) {
	m, err := models.Copy(ctx, backbone, nil, nn.LoadOptions{Precision: o.Precision})
	if err != nil {
		return nil, err
	}
	s := stage{"features", m.Info().Preprocess, []any{m}}
	return eachImage(ctx, s, samples, o, func(t *nn.Tape, x nn.Tensor, _ int) (row []float32) {
		keep := nn.HookFunc(nn.Pooled, func(_ *nn.Tape, _ nn.Site, pooled nn.Tensor) nn.Tensor {
			row = slices.Clone(pooled.Data)
			return pooled
		})
		m.Forward(t, x, nn.Probe{Hook: keep})
		return row
	})
}

// standardize centres the rows and scales them to a mean square of one, so that one learning rate suits every backbone. All features
// share the scale: their own would blow up those that hardly vary.
func standardize(rows [][]float32) (mean []float32, scale float32) {
	mean = make([]float32, len(rows[0]))
	for _, row := range rows {
		kernel.Axpy(mean, row, 1/float32(len(rows)))
	}
	squares := 0.0
	for _, row := range rows {
		kernel.Axpy(row, mean, -1)
		squares += float64(kernel.Dot(row, row))
	}
	scale = float32(1 / math.Sqrt(squares/float64(len(rows))/float64(len(mean))+1e-8))
	for _, row := range rows {
		kernel.Scale(row, row, scale)
	}
	return mean, scale
}
