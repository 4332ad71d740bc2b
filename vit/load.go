package vit

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/weights"
)

// Load opens a checkpoint folder of transformers or timm: config.json, safetensors weights and, for transformers,
// preprocessor_config.json. An unsupported architecture or setting, a missing tensor and an unexplained one are errors that name it.
func Load(ctx context.Context, fsys fs.FS, o nn.LoadOptions) (*Model, error) {
	c, layout, err := readConfig(fsys)
	if err != nil {
		return nil, err
	}
	file, err := weights.Open(fsys)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if c.Timm == "" {
		_, layout.Bare = file.Shape("embeddings.cls_token")
	}
	m, err := declare(c)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", checkpoint.ConfigFile, err)
	}
	weightsID, err := checkpoint.Load(ctx, &m.params, file, layout, o)
	if err != nil {
		return nil, err
	}
	m.describe(weightsID)
	return m, nil
}

func readConfig(fsys fs.FS) (c Config, layout checkpoint.Layout, err error) {
	c, err = checkpoint.ReadConfig(fsys, func(text []byte) (c Config, err error) {
		c, layout, err = parseConfig(text)
		return c, err
	})
	if err == nil && c.Timm == "" {
		var in checkpoint.Input
		in, err = checkpoint.ReadProcessor(fsys, layout.Family)
		c.Preprocess, c.Mean, c.Std = in.Preprocess, in.Mean, in.Std
	}
	return c, layout, err
}

// parseConfig leaves out the preprocessing of a transformers model, which is in another file.
func parseConfig(text []byte) (Config, checkpoint.Layout, error) {
	timmName, modelType, err := checkpoint.Identify(text)
	switch {
	case err != nil:
		return Config{}, checkpoint.Layout{}, err
	case timmName != "":
		return parseTimm(text, timmName)
	}
	return parseTransformers(text, modelType)
}
