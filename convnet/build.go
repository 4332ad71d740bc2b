package convnet

import (
	"context"
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/nn"
)

// New builds a model whose weights come from src, with timm's names and shapes, such as nn.Init for fresh ones.
func New(ctx context.Context, c Config, src nn.Source, o nn.LoadOptions) (*Model, error) {
	m, stored, err := declare(c)
	if err != nil {
		return nil, err
	}
	if err := m.fill(ctx, stored, src, o); err != nil {
		return nil, err
	}
	m.describe(stored.params.ID())
	return m, nil
}

// Copy returns a model with m's present weights, which must be unrounded, and with another head unless h is nil.
func (m *Model) Copy(ctx context.Context, h *nn.LinearHead, o nn.LoadOptions) (*Model, error) {
	if err := m.params.CheckUnrounded(); err != nil {
		return nil, err
	}
	c := m.Config()
	if h == nil {
		return New(ctx, c, m.weights(), o)
	}
	c.Classes, c.MultiLabel = h.Classes, false
	return New(ctx, c, h.Over(m.weights(), "fc"), o)
}

// declare returns a model that is yet to be filled, and its layers as a checkpoint holds them.
func declare(c Config) (*Model, *network, error) {
	if err := c.Validate(); err != nil {
		return nil, nil, err
	}
	stored := networkOf(c, asStored)
	return &Model{config: c.plain()}, stored, checkpoint.CheckSize(&stored.params)
}

func networkOf(c Config, f form) *network {
	n := new(network)
	n.declare(c, f)
	return n
}

// fill reads the weights as a checkpoint holds them, and then brings them into the form that the model computes with.
func (m *Model) fill(ctx context.Context, stored *network, src nn.Source, o nn.LoadOptions) (err error) {
	form := folded
	if o.Trainable {
		form = channelsLast
	}
	if form == folded && o.Precision.Resolve() == nn.F32 {
		m.stored = &stored.params
		err = stored.params.Load(ctx, src, nn.LoadOptions{Precision: nn.F32})
	} else {
		err = stored.params.Skim(ctx, src)
	}
	if err != nil {
		return err
	}
	m.declare(m.config, form)
	return m.params.Load(ctx, convert(stored, &m.network), o)
}

func (m *Model) describe(weightsID string) {
	c := m.config
	// A whole row, because three values at a time would be a kernel call for each pixel.
	var scale, shift [3]float32
	for i := range 3 {
		scale[i], shift[i] = 1/c.Std[i], -c.Mean[i]/c.Std[i]
	}
	m.scale = nn.FromSlice(slices.Repeat(scale[:], c.Preprocess.Width), c.Preprocess.Width, 3)
	m.shift = nn.FromSlice(slices.Repeat(shift[:], c.Preprocess.Width), c.Preprocess.Width, 3)
	m.weightsID = weightsID
	m.info = nn.Info{
		ID:         checkpoint.ModelID(weightsID, fmt.Sprintf("resnet mean=%g std=%g", c.Mean, c.Std)),
		Precision:  m.params.Precision(),
		Preprocess: c.Preprocess,
		Classes:    nn.ClassesOf(c.Classes),
		MultiLabel: c.MultiLabel,
		Layers:     len(m.blocks),
		Sites:      nn.Branch | nn.Block | nn.Pooled,
	}
}

// weights returns the model's present weights, with timm's names and shapes.
func (m *Model) weights() nn.Source {
	if m.stored != nil {
		return m.stored
	}
	return convert(&m.network, networkOf(m.config, asStored))
}
