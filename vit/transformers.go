package vit

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"strings"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/internal/jsonfile"
)

// transformersConfig is the config.json of transformers' ViT, DeiT and DINOv2.
type transformersConfig struct {
	checkpoint.Transformers

	// Only DINOv2 has these.
	MLPRatio  float64 `json:"mlp_ratio,omitempty"`
	SwiGLU    bool    `json:"use_swiglu_ffn,omitempty"`
	MaskToken *bool   `json:"use_mask_token,omitempty"`
}

// classPrefixes holds the start of transformers' class names for each supported model type.
var classPrefixes = map[string]string{"vit": "ViT", "deit": "DeiT", "dinov2": "Dinov2"}

// The ends of those names.
const (
	backboneClass   = "Model"
	classifierClass = "ForImageClassification"
	twoHeadClass    = "ForImageClassificationWithTeacher"
)

func parseTransformers(text []byte, modelType string) (c Config, layout checkpoint.Layout, err error) {
	if modelType == "vit_mae" {
		return c, layout, errors.New("model_type \"vit_mae\" is a masked autoencoder, not a classifier")
	}
	if classPrefixes[modelType] == "" {
		return c, layout, fmt.Errorf("model_type %q is not supported, only vit, deit and dinov2", modelType)
	}
	f := transformersConfig{Transformers: checkpoint.TransformersDefaults(modelType), MLPRatio: 4}
	if err := jsonfile.Unmarshal(text, &f); err != nil {
		return c, layout, err
	}
	if err := f.Supported(); err != nil {
		return c, layout, err
	}
	if f.SwiGLU {
		return c, layout, errors.New("use_swiglu_ffn is not supported")
	}
	c = Config{
		PatchSize: f.PatchSize[0], Layers: f.Layers, Width: f.Width, Heads: f.Heads, Hidden: f.Hidden, Epsilon: f.Epsilon,
		NoQKVBias: !f.QKVBias, DistillationToken: modelType == "deit",
		PositionGrid: image.Pt(f.ImageSize[1], f.ImageSize[0]).Div(max(1, f.PatchSize[0])),
	}
	if modelType == "dinov2" {
		c.Hidden, c.LayerScale, c.Pooling = checkpoint.Floor(float64(f.Width)*f.MLPRatio), true, ClassAndMean
	}
	class := f.class()
	layout = checkpoint.Layout{Family: modelType, Bare: class == backboneClass, TwoHeads: class == twoHeadClass}
	if layout.TwoHeads {
		c.Pooling = BothTokens
	}
	if !layout.Bare {
		c.Classes, err = f.Classes()
	}
	return c, layout, err
}

// class returns the end of the name of the class that was saved. A subclass or no name at all counts as a classifier if there are
// labels; should that be wrong, the tensors won't fit.
func (f transformersConfig) class() string {
	for _, class := range []string{twoHeadClass, classifierClass, backboneClass} {
		if len(f.Architectures) > 0 && strings.TrimPrefix(f.Architectures[0], classPrefixes[f.ModelType]) == class {
			return class
		}
	}
	if len(f.Labels) > 0 || f.LabelCount != nil {
		return classifierClass
	}
	return backboneClass
}

func transformersFiles(c Config) (checkpoint.Files, error) {
	modelType, class := "vit", classifierClass
	switch {
	case c.DistillationToken:
		modelType = "deit"
	case c.LayerScale:
		modelType = "dinov2"
	}
	switch {
	case len(c.Classes) == 0:
		class = backboneClass
	case c.Pooling == BothTokens:
		class = twoHeadClass
	}
	f := transformersConfig{Transformers: checkpoint.TransformersDefaults(modelType)}
	size := cmp.Or(c.PositionGrid, c.grid()).Mul(c.PatchSize)
	f.Architectures = []string{classPrefixes[modelType] + class}
	f.ImageSize, f.PatchSize = checkpoint.Pair{size.Y, size.X}, checkpoint.Pair{c.PatchSize, c.PatchSize}
	f.Layers, f.Width, f.Heads, f.Hidden, f.Epsilon, f.QKVBias = c.Layers, c.Width, c.Heads, c.Hidden, c.Epsilon, !c.NoQKVBias
	f.SetClasses(c.Classes)
	if modelType == "dinov2" {
		f.Hidden, f.MLPRatio, f.MaskToken = 0, checkpoint.Ratio(c.Hidden, c.Width), new(false)
	}
	files := checkpoint.Files{}
	return files, errors.Join(files.Add(checkpoint.ConfigFile, f), files.Add(checkpoint.ProcessorFile, c.input().Processor()))
}
