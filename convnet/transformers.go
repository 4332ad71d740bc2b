package convnet

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/vitshield/vitshield/internal/checkpoint"
)

const modelType, classPrefix = "resnet", "ResNet"

type transformersConfig struct {
	Channels   int    `json:"num_channels"`
	Stem       int    `json:"embedding_size"`
	Outputs    []int  `json:"hidden_sizes"`
	Blocks     []int  `json:"depths"`
	Kind       string `json:"layer_type"`
	Activation string `json:"hidden_act"`

	StrideInFirstStage bool `json:"downsample_in_first_stage"`
	StrideInFirstConv  bool `json:"downsample_in_bottleneck"`
}

func readTransformers(fsys fs.FS) (Config, error) {
	f := transformersConfig{
		Channels: 3, Stem: stemChannels, Outputs: []int{256, 512, 1024, 2048}, Blocks: []int{3, 4, 6, 3},
		Kind: "bottleneck", Activation: "relu",
	}
	head, err := checkpoint.ReadTransformers(fsys, &f, classPrefix)
	if err = cmp.Or(err, checkpoint.InConfig(f.supported())); err != nil {
		return Config{}, err
	}
	in, err := checkpoint.ReadProcessor(fsys, modelType)
	if err != nil {
		return Config{}, err
	}
	c := Config{
		Preprocess: in.Preprocess, Mean: in.Mean, Std: in.Std, Classes: head.Classes, MultiLabel: head.MultiLabel,
		Blocks: [stages]int(f.Blocks), Bottleneck: f.Kind == "bottleneck", Stem: f.Stem, Transformers: true,
	}
	for i, outputs := range f.Outputs {
		c.Channels[i] = outputs / c.expansion()
	}
	return c, checkpoint.InConfig(c.Validate())
}

func (f transformersConfig) supported() error {
	switch {
	case f.Kind != "basic" && f.Kind != "bottleneck":
		return fmt.Errorf("layer_type %q is not supported, only basic and bottleneck", f.Kind)
	case f.Activation != "relu":
		return fmt.Errorf("hidden_act %q is not supported in a ResNet, only relu", f.Activation)
	case len(f.Blocks) != stages || len(f.Outputs) != stages:
		return fmt.Errorf("depths and hidden_sizes must each have %d stages", stages)
	case f.StrideInFirstStage || f.StrideInFirstConv && f.Kind == "bottleneck":
		return errors.New("downsample_in_first_stage and downsample_in_bottleneck are not supported")
	}
	return checkpoint.CheckChannels(f.Channels)
}

func transformersFiles(c Config) (checkpoint.Files, error) {
	f := transformersConfig{Channels: 3, Stem: cmp.Or(c.Stem, stemChannels), Blocks: c.Blocks[:], Kind: "basic", Activation: "relu"}
	if c.Bottleneck {
		f.Kind = "bottleneck"
	}
	for _, channels := range c.Channels {
		f.Outputs = append(f.Outputs, channels*c.expansion())
	}
	head := checkpoint.Head{Classes: c.Classes, MultiLabel: c.MultiLabel}
	return checkpoint.TransformersFiles(modelType, classPrefix, head, f, c.input())
}
