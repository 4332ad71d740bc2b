// Package vit is the Vision Transformer. ViT, DeiT, DINO, DINOv2, CaiT, and the image towers of CLIP and SigLIP are
// configurations of its one Model, which loads from and saves to the checkpoint folders of transformers and timm.
package vit

import (
	"context"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/internal/transformer"
	"github.com/vitshield/vitshield/nn"
)

// A Model is a Vision Transformer. It is an nn.Model, and safe for concurrent use unless it is being trained.
type Model struct {
	config    Config
	params    nn.Params
	weightsID string
	info      nn.Info

	embedding   embedding
	blocks      transformer.Stack
	classBlocks transformer.Stack // CaiT's
	head        head
}

// New builds a model whose weights come from src: nn.Init for fresh ones, or another model's Params for a copy.
// Parameters have the names that timm's ViT gives them.
func New(ctx context.Context, c Config, src nn.Source, o nn.LoadOptions) (*Model, error) {
	m, err := declare(c)
	if err != nil {
		return nil, err
	}
	if err := m.params.Load(ctx, src, o); err != nil {
		return nil, err
	}
	m.describe(m.params.ID())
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
	if c.Pooling == BothTokens {
		return New(ctx, c, h.Over(&m.params, "head", "head_dist"), o)
	}
	return New(ctx, c, h.Over(&m.params, "head"), o)
}

// declare returns a model whose weights are yet to be loaded.
func declare(c Config) (*Model, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	c = c.plain()
	m := &Model{config: c}
	ps, blocks, classBlocks := &m.params, c.blocks(), c.blocks()
	blocks.Layers, blocks.TalkingHeads, classBlocks.Layers = c.Layers-c.ClassLayers, c.ClassLayers > 0, c.ClassLayers
	m.embedding = declareEmbedding(ps, c)
	m.blocks = transformer.Declare(ps, "blocks", blocks)
	m.classBlocks = transformer.Declare(ps, "blocks_token_only", classBlocks)
	m.head = declareHead(ps, c)
	return m, checkpoint.CheckSize(ps)
}

func (m *Model) describe(weightsID string) {
	c := m.config
	m.weightsID = weightsID
	m.info = nn.Info{
		ID:         checkpoint.ModelID(weightsID, c.settings()),
		Precision:  m.params.Precision(),
		Preprocess: c.Preprocess,
		Classes:    nn.ClassesOf(c.Classes),
		MultiLabel: c.MultiLabel,
		Layers:     c.Layers,
		Sites:      transformer.Sites | nn.Pooled,
		Tokens: nn.Tokens{
			Prefix: c.prefix(), NoClass: c.NoClassToken, Grid: c.grid(), PatchSize: c.PatchSize,
			Width: c.Width, Heads: c.Heads, ClassLayers: c.ClassLayers, CanDrop: true,
		},
		Head: &m.head,
	}
}

// Config returns a copy of the model's settings.
func (m *Model) Config() Config { return m.config.plain() }

// Params returns the model's parameters.
func (m *Model) Params() *nn.Params { return &m.params }

// Info implements nn.Model. Its ID is that of the weights as they were loaded: after training, copy the model with New for a fresh one.
func (m *Model) Info() nn.Info { return m.info }

// Forward implements nn.Model. x must have the size that Info().Preprocess gives. A pass that stops at a block without
// a class token, as in SigLIP or before CaiT's class attention, returns every token.
func (m *Model) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	c, mark := &m.config, t.Mark()
	x = transformer.FitInput(t, x, c.Preprocess.Width, c.Preprocess.Height)
	tokens := p.Drop(t, m.embedding.forward(t, x), m.embedding.seen)
	tokens = t.Release(mark, tokens) // [B, tokens, width]

	wanted := c.prefix()
	if c.ClassLayers > 0 || c.NoClassToken || m.head.readsPatches() && p.Depth == 0 {
		wanted = 0
	}
	tokens = m.blocks.Forward(t, tokens, p, wanted)
	if c.ClassLayers > 0 && (p.Depth == 0 || p.Depth > len(m.blocks)) {
		tokens = m.classBlocks.ClassAttention(t, m.embedding.prefix(t, tokens.Dim(0)), tokens, p, len(m.blocks))
	}
	if p.Depth != 0 {
		return t.Release(mark, tokens)
	}
	features := p.Tap(t, nn.Site{Kind: nn.Pooled}, m.head.features(t, m.head.Norm(t, tokens)))
	return t.Release(mark, m.head.logits(t, features))
}
