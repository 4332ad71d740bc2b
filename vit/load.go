package vit

import (
	"context"
	"errors"
	"io/fs"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/nn"
)

// Holds reports whether a checkpoint folder calls its model a vision transformer of a kind that this package knows. If
// so, Load opens it or says why it can't.
func Holds(fsys fs.FS) bool {
	kind, _ := checkpoint.Identify(fsys)
	_, known := families[kind.ModelType]
	return known || kind.ModelType == maeType || timmEntry(kind.Timm) != nil
}

const maeType = "vit_mae"

// Load opens a checkpoint folder of transformers or timm: config.json, safetensors weights and, for transformers, the
// image processor's file. An unsupported architecture or setting, a missing tensor and an unexplained one are errors
// that name it.
func Load(ctx context.Context, fsys fs.FS, o nn.LoadOptions) (*Model, error) {
	c, layout, err := readConfig(fsys)
	if err != nil {
		return nil, err
	}
	m, err := declare(c)
	if err != nil {
		return nil, checkpoint.InConfig(err)
	}
	weightsID, err := checkpoint.Load(ctx, &m.params, fsys, layout, o)
	if err != nil {
		return nil, err
	}
	m.describe(weightsID)
	return m, nil
}

func readConfig(fsys fs.FS) (c Config, layout checkpoint.Layout, err error) {
	kind, err := checkpoint.Identify(fsys)
	switch {
	case err != nil:
		return c, layout, err
	case kind.ModelType == maeType:
		return c, layout, checkpoint.InConfig(errors.New(`model_type "vit_mae" is a masked autoencoder, not a classifier`))
	case !Holds(fsys):
		return c, layout, kind.Unsupported("ViT, DeiT, DINOv2, CaiT, CLIP and SigLIP")
	case kind.Timm != "":
		return readTimm(fsys)
	}
	return readTransformers(fsys, families[kind.ModelType])
}
