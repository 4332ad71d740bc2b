// Package swin is the Swin Transformer (Liu et al., 2021), whose tokens attend within windows and are merged from stage to
// stage. It loads from and saves to the checkpoint folders of transformers and timm.
package swin

import (
	"context"
	"fmt"
	"image"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/internal/transformer"
	"github.com/vitshield/vitshield/nn"
)

// A Model is a Swin Transformer. It is an nn.Model, and safe for concurrent use unless it is being trained.
//
// Its sites are Proj, FC1, FC2 and Block, each [B, tokens, width] with the tokens row by row, and Pooled. Layers count the
// blocks across the stages. It has no class token and no attention map of the whole image, so its Info().Tokens is zero.
type Model struct {
	config    Config
	params    nn.Params
	weightsID string
	info      nn.Info

	projection      nn.Linear
	patchNorm, norm nn.Norm
	positions       *nn.Param // may be nil
	stages          []stage
	head            nn.Linear // zero without classes
}

// A stage is blocks of one shape. Unless it is the last, it then merges each 2×2 tokens into one.
type stage struct {
	blocks    transformer.Stack
	fours     transformer.Reorder
	norm      nn.Norm
	reduction nn.Linear
}

// New builds a model whose weights come from src: nn.Init for fresh ones, or another model's Params for a copy.
// Parameters have the names that the paper's code gives them.
func New(ctx context.Context, c Config, src nn.Source, o nn.LoadOptions) (*Model, error) {
	m, err := declare(c)
	if err != nil {
		return nil, err
	}
	if err := m.params.Load(ctx, src, o); err != nil {
		return nil, err
	}
	m.finish(m.params.ID(), o)
	return m, nil
}

// Copy returns a model with m's present weights, which must be unrounded, and with another head unless h is nil.
func (m *Model) Copy(ctx context.Context, h *nn.LinearHead, o nn.LoadOptions) (*Model, error) {
	if err := m.params.CheckUnrounded(); err != nil {
		return nil, err
	}
	c := m.Config()
	if h == nil {
		return New(ctx, c, &m.params, o)
	}
	c.Classes, c.MultiLabel = h.Classes, false
	return New(ctx, c, h.Over(&m.params, "head"), o)
}

// declare returns a model whose weights are yet to be loaded.
func declare(c Config) (*Model, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	m := &Model{config: c.plain()}
	ps := &m.params
	m.projection = ps.ExactLinear("patch_embed.proj", c.Width, 3, c.PatchSize, c.PatchSize)
	m.patchNorm = ps.Norm("patch_embed.norm", c.Width, mergeEpsilon)
	if grid := c.stage(0).Grid; c.Positions {
		m.positions = ps.Values("absolute_pos_embed", 1, grid.X*grid.Y, c.Width)
	}
	last := len(c.Layers) - 1
	for i := range c.Layers {
		m.stages = append(m.stages, declareStage(ps, fmt.Sprintf("layers.%d.", i), c.stage(i), i < last))
	}
	m.norm = ps.Norm("norm", c.Width<<last, c.Epsilon)
	if len(c.Classes) > 0 {
		m.head = ps.ExactLinear("head", len(c.Classes), c.Width<<last)
	}
	return m, checkpoint.CheckSize(ps)
}

func declareStage(ps *nn.Params, name string, c transformer.Config, merges bool) stage {
	s := stage{blocks: transformer.Declare(ps, name+"blocks", c)}
	if merges {
		s.norm = ps.Norm(name+"downsample.norm", 4*c.Width, mergeEpsilon)
		s.reduction.Weight = ps.Matrix(name+"downsample.reduction.weight", 2*c.Width, 4*c.Width)
	}
	return s
}

// foursOf lists each 2×2 tokens together, column by column.
func foursOf(grid image.Point) (fours transformer.Reorder) {
	merged := halved(grid)
	for i := range merged.X * merged.Y {
		corner := image.Pt(i%merged.X, i/merged.X).Mul(2)
		for j := range 4 {
			fours = append(fours, transformer.TokenAt(grid, corner.Add(image.Pt(j/2, j%2))))
		}
	}
	return fours
}

// finish readies a model whose weights are loaded.
func (m *Model) finish(weightsID string, o nn.LoadOptions) {
	c := m.config
	m.weightsID = weightsID
	m.info = nn.Info{
		ID:         checkpoint.ModelID(weightsID, c.settings()),
		Precision:  m.params.Precision(),
		Preprocess: c.Preprocess,
		Classes:    nn.ClassesOf(c.Classes),
		MultiLabel: c.MultiLabel,
		Sites:      transformer.WindowSites | nn.Pooled,
	}
	for i := range m.stages {
		m.stages[i].blocks.Prepare(o.Trainable)
		m.stages[i].fours = foursOf(c.stage(i).Grid)
		m.info.Layers += c.Layers[i]
	}
}

// Config returns a copy of the model's settings.
func (m *Model) Config() Config { return m.config.plain() }

// Params returns the model's parameters.
func (m *Model) Params() *nn.Params { return &m.params }

// Info implements nn.Model. Its ID is that of the weights as they were loaded.
func (m *Model) Info() nn.Info { return m.info }

// Forward implements nn.Model. x must have the size that Info().Preprocess gives.
func (m *Model) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	mark := t.Mark()
	x = t.Release(mark, m.embed(t, x)) // [B, tokens, width]
	layers := 0
	for i := range m.stages {
		s := &m.stages[i]
		x = s.blocks.Stage(t, x, p, layers)
		layers += len(s.blocks)
		if p.Depth != 0 && layers >= min(p.Depth, m.info.Layers) {
			return t.Release(mark, x)
		}
		x = t.Release(mark, s.merge(t, x))
	}
	features := p.Tap(t, nn.Site{Kind: nn.Pooled}, t.Mean(t.LayerNorm(x, m.norm), 1))
	return t.Release(mark, t.Logits(features, m.head))
}

func (m *Model) embed(t *nn.Tape, x nn.Tensor) nn.Tensor {
	c := &m.config
	x = transformer.FitInput(t, x, c.Preprocess.Width, c.Preprocess.Height)
	x = t.Linear(t.Patchify(x, nn.Patches{Size: c.PatchSize, Mean: c.Mean, Std: c.Std}), m.projection)
	x = t.LayerNorm(x, m.patchNorm)
	if m.positions == nil {
		return x
	}
	return t.Add(x, t.Param(m.positions))
}

func (s *stage) merge(t *nn.Tape, x nn.Tensor) nn.Tensor {
	if s.reduction.Weight == nil {
		return x
	}
	joined := s.fours.Apply(t, x).Reshape(x.Dim(0), len(s.fours)/4, 4*x.Dim(2))
	return t.Linear(t.LayerNorm(joined, s.norm), s.reduction)
}
