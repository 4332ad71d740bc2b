// Package mae is the masked autoencoder (He et al., 2022), which predicts the hidden patches of an image from the visible ones.
// A Recovery uses it to repaint part of an image, and with it that part of any adversarial perturbation.
package mae

import (
	"context"
	"image"
	"slices"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/internal/transformer"
	"github.com/vitshield/vitshield/nn"
)

// A Model is a masked autoencoder. It is safe for concurrent use unless it is being trained.
type Model struct {
	config        Config
	params        nn.Params
	weightsID, id string

	encoder, decoder half
	class, maskToken *nn.Param
	prediction       nn.Linear

	mean, std nn.Tensor // for each value of a predicted patch
	resizer   resizer
}

// A half is the encoder or the decoder.
type half struct {
	embed     nn.Linear
	positions *nn.Param
	blocks    transformer.Stack
	norm      nn.Norm
}

// New builds a model whose weights come from src: Init for fresh ones, or another model's Params for a copy.
// Parameters have the names of the original implementation, which follow timm's.
func New(ctx context.Context, c Config, src nn.Source, o nn.LoadOptions) (*Model, error) {
	m, err := declare(c)
	if err != nil {
		return nil, err
	}
	if err := m.params.Load(ctx, src, o); err != nil {
		return nil, err
	}
	m.identify(m.params.ID())
	return m, nil
}

// declare returns a model whose weights are yet to be loaded.
func declare(c Config) (*Model, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	c.Preprocess = checkpoint.Plain(c.Preprocess)
	m := &Model{config: c}
	ps, area := &m.params, c.PatchSize*c.PatchSize
	declareHalf := func(prefix string, s Stack, embed nn.Linear) half {
		return half{
			embed:     embed,
			positions: ps.Values(prefix+"pos_embed", 1, 1+m.Patches(), s.Width),
			blocks:    transformer.Declare(ps, prefix+"blocks", c.blocks(s)),
			norm:      ps.Norm(prefix+"norm", s.Width, c.Epsilon),
		}
	}
	m.class = ps.Values("cls_token", 1, 1, c.Encoder.Width)
	m.encoder = declareHalf("", c.Encoder, ps.ExactLinear("patch_embed.proj", c.Encoder.Width, 3, c.PatchSize, c.PatchSize))
	m.maskToken = ps.Values("mask_token", 1, 1, c.Decoder.Width)
	m.decoder = declareHalf("decoder_", c.Decoder, ps.Linear("decoder_embed", c.Decoder.Width, c.Encoder.Width))
	m.prediction = ps.ExactLinear("decoder_pred", 3*area, c.Decoder.Width)
	m.mean, m.std = nn.FromSlice(slices.Repeat(c.Mean[:], area), 3*area), nn.FromSlice(slices.Repeat(c.Std[:], area), 3*area)
	return m, checkpoint.CheckSize(ps)
}

func (m *Model) identify(weightsID string) {
	m.weightsID, m.id = weightsID, checkpoint.ModelID(weightsID, m.config.settings())
}

// Config returns the model's settings.
func (m *Model) Config() Config { return m.config }

// Params returns the model's parameters. The positions among them are fixed, so their gradient is zero: don't decay them.
func (m *Model) Params() *nn.Params { return &m.params }

// ID names the weights, as they were loaded, and the settings that change the function, but not the precision.
func (m *Model) ID() string { return m.id }

// Precision returns the precision of the model's matrices, never Auto.
func (m *Model) Precision() nn.Precision { return m.params.Precision() }

// Size returns the width and height of the images that the model takes.
func (m *Model) Size() image.Point {
	return image.Pt(m.config.Preprocess.Width, m.config.Preprocess.Height)
}

// Patches returns the number of patches in an image. They are numbered row by row.
func (m *Model) Patches() int { return m.grid().X * m.grid().Y }

func (m *Model) grid() image.Point { return m.Size().Div(m.config.PatchSize) }
