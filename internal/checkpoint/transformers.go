package checkpoint

import (
	"errors"
	"fmt"

	"github.com/vitshield/vitshield/internal/jsonfile"
)

// Transformers is the part of a transformers config.json that its ViT, DeiT, DINOv2 and MAE have in common.
type Transformers struct {
	ModelType     string   `json:"model_type"`
	Architectures []string `json:"architectures"`

	ImageSize Pair `json:"image_size"`
	PatchSize Pair `json:"patch_size"`
	Channels  int  `json:"num_channels"`

	Layers     int     `json:"num_hidden_layers"`
	Width      int     `json:"hidden_size"`
	Heads      int     `json:"num_attention_heads"`
	Hidden     int     `json:"intermediate_size,omitempty"`
	Activation string  `json:"hidden_act"`
	Epsilon    float32 `json:"layer_norm_eps"`
	QKVBias    bool    `json:"qkv_bias"`

	Labels     labels         `json:"id2label,omitempty"`
	LabelIDs   map[string]any `json:"label2id,omitempty"`
	LabelCount *int           `json:"num_labels,omitempty"`
}

// TransformersDefaults returns what transformers assumes of a model type.
func TransformersDefaults(modelType string) Transformers {
	c := Transformers{
		ModelType: modelType, ImageSize: Pair{224, 224}, PatchSize: Pair{16, 16}, Channels: 3,
		Layers: 12, Width: 768, Heads: 12, Hidden: 3072, Activation: "gelu", Epsilon: 1e-12, QKVBias: true,
	}
	if modelType == "dinov2" {
		c.PatchSize, c.Epsilon = Pair{14, 14}, 1e-6
	}
	return c
}

// Identify reads from a config.json either timm's name of the architecture or transformers' model type.
func Identify(text []byte) (timmName, modelType string, err error) {
	var c struct {
		Architecture string `json:"architecture"`
		ModelType    string `json:"model_type"`
	}
	switch err := jsonfile.Unmarshal(text, &c); {
	case err != nil:
		return "", "", err
	case c.Architecture != "":
		return c.Architecture, "", nil
	case c.ModelType == "":
		return "", "", errors.New("it has neither transformers' model_type nor timm's architecture")
	}
	return "", c.ModelType, nil
}

// Supported names a setting that no model here follows.
func (c Transformers) Supported() error {
	if c.Activation != "gelu" && c.Activation != "gelu_python" {
		return fmt.Errorf("hidden_act %q is not supported, only gelu", c.Activation)
	}
	if c.Channels != 3 {
		return fmt.Errorf("num_channels %d is not supported, only 3", c.Channels)
	}
	if min(c.ImageSize[0], c.ImageSize[1]) < c.PatchSize[0] {
		return fmt.Errorf("image_size %v is smaller than a patch", c.ImageSize)
	}
	_, err := c.PatchSize.Square("patch_size")
	return err
}

// Classes returns the names of a classifier's outputs.
func (c Transformers) Classes() ([]string, error) {
	switch {
	case c.Labels != nil:
		return c.Labels.list(len(c.Labels))
	case c.LabelCount != nil:
		return c.Labels.list(*c.LabelCount)
	}
	return []string{"LABEL_0", "LABEL_1"}, nil // transformers leaves its default out of the file
}

// SetClasses stores the names of a classifier's outputs.
func (c *Transformers) SetClasses(names []string) {
	c.Labels, c.LabelIDs = labelsOf(names), map[string]any{}
	for i, name := range names {
		c.LabelIDs[name] = i
	}
}
