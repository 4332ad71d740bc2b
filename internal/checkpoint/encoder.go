package checkpoint

import (
	"fmt"

	"github.com/vitshield/vitshield/nn"
)

// Encoder is the part of a config.json that transformers' plain vision transformers have in common.
type Encoder struct {
	ImageSize Pair `json:"image_size"`
	PatchSize Pair `json:"patch_size"`
	Channels  int  `json:"num_channels"`

	Layers     int     `json:"num_hidden_layers"`
	Width      int     `json:"hidden_size"`
	Heads      int     `json:"num_attention_heads"`
	HeadWidth  int     `json:"head_dim,omitempty"`
	Hidden     int     `json:"intermediate_size,omitempty"`
	Activation string  `json:"hidden_act"`
	Epsilon    float32 `json:"layer_norm_eps"`
	QKVBias    bool    `json:"qkv_bias"`
}

// EncoderDefaults returns what transformers assumes of a ViT.
func EncoderDefaults() Encoder {
	return Encoder{
		ImageSize: Pair{224, 224}, PatchSize: Pair{16, 16}, Channels: 3,
		Layers: 12, Width: 768, Heads: 12, Hidden: 3072, Activation: "gelu", Epsilon: 1e-12, QKVBias: true,
	}
}

// Supported names a setting, other than the activation, that no model here follows.
func (c Encoder) Supported() error {
	if err := CheckChannels(c.Channels); err != nil {
		return err
	}
	if c.HeadWidth != 0 && c.HeadWidth*c.Heads != c.Width {
		return fmt.Errorf("head_dim %d is not supported: the heads must share hidden_size", c.HeadWidth)
	}
	if min(c.ImageSize[0], c.ImageSize[1]) < c.PatchSize[0] {
		return fmt.Errorf("image_size %v is smaller than a patch", c.ImageSize)
	}
	_, err := c.PatchSize.Square("patch_size")
	return err
}

// CheckChannels refuses a model that doesn't take RGB.
func CheckChannels(channels int) error {
	if channels != 3 {
		return fmt.Errorf("num_channels %d is not supported, only 3", channels)
	}
	return nil
}

// activations holds transformers' names and timm's, which never disagree. timm's are also nn.Activation's own.
var activations = map[string]nn.Activation{
	"gelu": nn.GELU, "gelu_python": nn.GELU, "quick_gelu": nn.QuickGELU, "silu": nn.SiLU, "swish": nn.SiLU, "relu": nn.ReLU,
	"gelu_tanh": nn.TanhGELU, "gelu_pytorch_tanh": nn.TanhGELU, "gelu_python_tanh": nn.TanhGELU,
	"gelu_new": nn.TanhGELU, "gelu_fast": nn.TanhGELU, "gelu_accurate": nn.TanhGELU,
}

// ParseActivation reads the value of a key that names an activation.
func ParseActivation(key, name string) (nn.Activation, error) {
	a, ok := activations[name]
	if !ok {
		return a, fmt.Errorf("%s %q is not supported, only GELU with its approximations, SiLU and ReLU", key, name)
	}
	return a, nil
}

// HiddenAct returns transformers' name for an activation.
func HiddenAct(a nn.Activation) string {
	if a == nn.TanhGELU {
		return "gelu_pytorch_tanh"
	}
	return a.String()
}
