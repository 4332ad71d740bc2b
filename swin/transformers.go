package swin

import (
	"cmp"
	"io/fs"

	"github.com/vitshield/vitshield/internal/checkpoint"
)

const modelType, classPrefix = "swin", "Swin"

// shape is the settings that transformers' config and timm's arguments have in common.
type shape struct {
	PatchSize checkpoint.Pair `json:"patch_size"`
	Width     int             `json:"embed_dim"`
	Layers    []int           `json:"depths"`
	Heads     []int           `json:"num_heads"`
	Window    int             `json:"window_size"`
	MLPRatio  float64         `json:"mlp_ratio"`
	QKVBias   bool            `json:"qkv_bias"`
}

// tinyShape returns what both libraries assume.
func tinyShape() shape {
	return shape{checkpoint.Pair{4, 4}, 96, []int{2, 2, 6, 2}, []int{3, 6, 12, 24}, 7, 4, true}
}

func (c Config) shape() shape {
	return shape{checkpoint.Pair{c.PatchSize, c.PatchSize}, c.Width, c.Layers, c.Heads, c.Window, c.MLPRatio, !c.NoQKVBias}
}

func (s shape) config(in checkpoint.Input) (Config, error) {
	patchSize, err := s.PatchSize.Square("patch_size")
	return Config{
		Preprocess: in.Preprocess, Mean: in.Mean, Std: in.Std, PatchSize: patchSize,
		Width: s.Width, Layers: s.Layers, Heads: s.Heads, Window: s.Window, MLPRatio: s.MLPRatio, NoQKVBias: !s.QKVBias,
	}, err
}

type transformersConfig struct {
	shape
	ImageSize  checkpoint.Pair `json:"image_size"`
	Channels   int             `json:"num_channels"`
	Activation string          `json:"hidden_act"`
	Epsilon    float32         `json:"layer_norm_eps"`
	Positions  bool            `json:"use_absolute_embeddings"`
	// Transformers takes this for another name of num_heads.
	OtherHeads []int `json:"num_attention_heads,omitempty"`
}

func readTransformers(fsys fs.FS) (Config, error) {
	f := transformersConfig{shape: tinyShape(), Channels: 3, Activation: "gelu", Epsilon: 1e-5}
	head, err := checkpoint.ReadTransformers(fsys, &f, classPrefix)
	if err != nil {
		return Config{}, err
	}
	in, err := checkpoint.ReadProcessor(fsys, modelType)
	if err != nil {
		return Config{}, err
	}
	if f.OtherHeads != nil {
		f.Heads = f.OtherHeads
	}
	c, shapeErr := f.config(in)
	c.Epsilon, c.Positions, c.Classes, c.MultiLabel = f.Epsilon, f.Positions, head.Classes, head.MultiLabel
	c.Activation, err = checkpoint.ParseActivation("hidden_act", f.Activation)
	return c, checkpoint.InConfig(cmp.Or(shapeErr, err, checkpoint.CheckChannels(f.Channels)))
}

func transformersFiles(c Config) (checkpoint.Files, error) {
	f := transformersConfig{
		shape: c.shape(), ImageSize: checkpoint.Pair{c.Preprocess.Height, c.Preprocess.Width}, Channels: 3,
		Activation: checkpoint.HiddenAct(c.Activation), Epsilon: c.Epsilon, Positions: c.Positions,
	}
	head := checkpoint.Head{Classes: c.Classes, MultiLabel: c.MultiLabel}
	return checkpoint.TransformersFiles(modelType, classPrefix, head, f, c.input())
}
