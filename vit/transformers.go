package vit

import (
	"cmp"
	"encoding/json"
	"image"
	"io/fs"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/nn"
)

// transformersConfig is the config.json of one of transformers' families.
type transformersConfig struct {
	checkpoint.Encoder

	// Only DINOv2 has these.
	MLPRatio  float64 `json:"mlp_ratio,omitempty"`
	SwiGLU    bool    `json:"use_swiglu_ffn,omitempty"`
	Registers *int    `json:"num_register_tokens,omitempty"`
	MaskToken *bool   `json:"use_mask_token,omitempty"`

	// SigLIP's own pooling plays no part in its classifier.
	OwnPooling *bool `json:"vision_use_head,omitempty"`
}

// A family is one of transformers' model types.
type family struct {
	name   string   // the model type of its classifier
	prefix string   // of its classes' names
	others []string // its classes besides the backbone and the classifier
	nested bool     // its settings are a part of the file, beside those of a text model

	// What its config assumes, where that differs from a ViT's.
	patchSize  int
	epsilon    float32
	activation string
}

const twoHeadClass = "ForImageClassificationWithTeacher"

var families = map[string]family{
	"vit":                   {name: "vit", prefix: "ViT"},
	"deit":                  {name: "deit", prefix: "DeiT", others: []string{twoHeadClass}},
	"dinov2":                {name: "dinov2", prefix: "Dinov2", patchSize: 14, epsilon: 1e-6},
	"dinov2_with_registers": {name: "dinov2_with_registers", prefix: "Dinov2WithRegisters", epsilon: 1e-6},
	"clip":                  {"clip", "CLIP", nil, true, 32, 1e-5, "quick_gelu"},
	"clip_vision_model":     {"clip", "CLIPVision", []string{"ModelWithProjection"}, false, 32, 1e-5, "quick_gelu"},
	"siglip":                {"siglip", "Siglip", nil, true, 16, 1e-6, "gelu_pytorch_tanh"},
	"siglip_vision_model":   {"siglip", "SiglipVision", nil, false, 16, 1e-6, "gelu_pytorch_tanh"},
}

func (f family) defaults() transformersConfig {
	e := checkpoint.EncoderDefaults()
	side := cmp.Or(f.patchSize, e.PatchSize[0])
	e.PatchSize = checkpoint.Pair{side, side}
	e.Epsilon, e.Activation = cmp.Or(f.epsilon, e.Epsilon), cmp.Or(f.activation, e.Activation)
	return transformersConfig{Encoder: e, MLPRatio: 4}
}

func readTransformers(fsys fs.FS, f family) (c Config, layout checkpoint.Layout, err error) {
	file, head, err := f.read(fsys)
	if err != nil {
		return c, layout, err
	}
	c, err = file.config(f.name)
	if err != nil {
		return c, layout, checkpoint.InConfig(err)
	}
	c.Classes, c.MultiLabel = head.Classes, head.MultiLabel
	layout = checkpoint.Layout{
		Family: f.name, Bare: len(c.Classes) == 0 && !f.nested, TwoHeads: head.Class == twoHeadClass, Gated: c.GatedMLP,
	}
	if layout.TwoHeads {
		c.Pooling = BothTokens
	}
	in, err := checkpoint.ReadProcessor(fsys, f.name)
	c.Preprocess, c.Mean, c.Std = in.Preprocess, in.Mean, in.Std
	return c, layout, err
}

func (f family) read(fsys fs.FS) (transformersConfig, checkpoint.Head, error) {
	file := f.defaults()
	if !f.nested {
		head, err := checkpoint.ReadTransformers(fsys, &file, f.prefix, f.others...)
		return file, head, err
	}
	whole := struct {
		Vision json.RawMessage  `json:"vision_config"`
		Older  *json.RawMessage `json:"vision_config_dict"` // takes precedence, in CLIP alone
	}{Vision: []byte("{}")}
	head, err := checkpoint.ReadTransformers(fsys, &whole, f.prefix)
	if err != nil {
		return file, head, err
	}
	if whole.Older != nil && f.name == "clip" {
		whole.Vision = *whole.Older
	}
	var all map[string]any
	err = cmp.Or(jsonfile.Unmarshal(whole.Vision, &file), jsonfile.Unmarshal(whole.Vision, &all))
	return file, head, checkpoint.InConfig(cmp.Or(err, checkpoint.RefuseKeys(all)))
}

// config leaves out the classes and the preprocessing. A backbone pools as its family's classifier would.
func (f transformersConfig) config(family string) (Config, error) {
	activation, err := checkpoint.ParseActivation("hidden_act", f.Activation)
	c := Config{
		PatchSize: f.PatchSize[0], Layers: f.Layers, Width: f.Width, Heads: f.Heads, Hidden: f.Hidden, Epsilon: f.Epsilon,
		NoQKVBias: !f.QKVBias, Activation: activation,
		PositionGrid: image.Pt(f.ImageSize[1], f.ImageSize[0]).Div(max(1, f.PatchSize[0])),
	}
	switch family {
	case "deit":
		c.DistillationToken = true
	case "dinov2":
		f.makeDINOv2(&c)
	case "dinov2_with_registers":
		f.makeDINOv2(&c)
		c.Registers = *cmp.Or(f.Registers, new(4))
		c.Unplaced, c.SmoothPositions = c.Registers, true
	case "clip":
		c.PreNorm, c.Pooling, c.FinalNorm, c.NoQKVBias = true, PatchMean, NoFinalNorm, false
	case "siglip":
		c.NoClassToken, c.Pooling, c.NoQKVBias = true, PatchMean, false
	}
	return c, cmp.Or(err, f.Supported())
}

func (f transformersConfig) makeDINOv2(c *Config) {
	c.Hidden, c.LayerScale, c.Pooling = checkpoint.Floor(float64(f.Width)*f.MLPRatio), true, ClassAndMean
	if f.SwiGLU { // two thirds of the width, rounded up to a multiple of eight
		c.Hidden = checkpoint.Floor(float64(c.Hidden)*2/3+7) / 8 * 8
		c.GatedMLP, c.Activation = true, nn.SiLU
	}
}

// family returns the one that comes closest to c.
func (c Config) family() family {
	switch {
	case c.DistillationToken:
		return families["deit"]
	case c.LayerScale && (c.Registers > 0 || c.SmoothPositions):
		return families["dinov2_with_registers"]
	case c.LayerScale:
		return families["dinov2"]
	case c.PreNorm && len(c.Classes) == 0:
		return families["clip_vision_model"]
	case c.PreNorm:
		return families["clip"]
	case c.NoClassToken && len(c.Classes) == 0:
		return families["siglip_vision_model"]
	case c.NoClassToken:
		return families["siglip"]
	}
	return families["vit"]
}

func transformersFiles(c Config) (checkpoint.Files, error) {
	family := c.family()
	f := transformersConfig{Encoder: checkpoint.Encoder{
		ImageSize: c.builtSize(), PatchSize: checkpoint.Pair{c.PatchSize, c.PatchSize}, Channels: 3,
		Layers: c.Layers, Width: c.Width, Heads: c.Heads, Hidden: c.Hidden, Epsilon: c.Epsilon, QKVBias: !c.NoQKVBias,
		Activation: checkpoint.HiddenAct(cmp.Or(c.Activation, nn.GELU)),
	}}
	switch family.name {
	case "dinov2", "dinov2_with_registers":
		f.Hidden, f.MLPRatio, f.SwiGLU = 0, c.dinoRatio(), c.GatedMLP
		f.Registers, f.MaskToken = &c.Registers, new(false)
	case "siglip":
		f.OwnPooling = new(false)
	}
	head := checkpoint.Head{Classes: c.Classes, MultiLabel: c.MultiLabel}
	if c.Pooling == BothTokens && len(c.Classes) > 0 {
		head.Class = twoHeadClass
	}
	var settings any = f
	modelType := family.name
	if family.nested {
		settings = map[string]any{"vision_config": f}
	} else if c.PreNorm || c.NoClassToken {
		modelType += "_vision_model"
	}
	return checkpoint.TransformersFiles(modelType, family.prefix, head, settings, c.input())
}

// dinoRatio returns the mlp_ratio that gives c.Hidden. It is a whole number if one does, since transformers wants that.
func (c Config) dinoRatio() float64 {
	if !c.GatedMLP {
		return checkpoint.Ratio(c.Hidden, c.Width)
	}
	whole := transformersConfig{Encoder: checkpoint.Encoder{Width: c.Width}, SwiGLU: true, MLPRatio: float64((3*c.Hidden + 2) / (2 * c.Width))}
	var read Config
	whole.makeDINOv2(&read)
	if read.Hidden == c.Hidden {
		return whole.MLPRatio
	}
	return checkpoint.Ratio(3*c.Hidden, 2*c.Width)
}

// builtSize returns the height and width of the images that the stored positions are for.
func (c Config) builtSize() checkpoint.Pair {
	if c.PositionGrid == (image.Point{}) {
		return checkpoint.Pair{c.Preprocess.Height, c.Preprocess.Width}
	}
	return checkpoint.Pair{c.PositionGrid.Y * c.PatchSize, c.PositionGrid.X * c.PatchSize}
}
