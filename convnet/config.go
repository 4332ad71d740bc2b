package convnet

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/internal/transformer"
	"github.com/vitshield/vitshield/pixels"
)

// Config describes a ResNet.
type Config struct {
	Preprocess pixels.Preprocess
	Mean, Std  [3]float32 // of pixels in [0,1]

	// Blocks and Channels give the length and the width of each stage.
	Blocks, Channels [stages]int
	// Bottleneck gives each block three convolutions and an output of four times its Channels, as in ResNet-50.
	Bottleneck bool

	// Classes holds a name, which may be empty, for each logit. A headless backbone has none.
	Classes []string
}

const (
	stages       = 4
	stemChannels = 64
	normEpsilon  = 1e-5
)

// Validate reports settings that are absurd.
func (c Config) Validate() error {
	err := cmp.Or(c.input().Validate(), transformer.InRange("the number of classes", len(c.Classes), 0, checkpoint.MaxClasses))
	for i := range stages {
		err = cmp.Or(err,
			transformer.InRange("the number of blocks in a stage", c.Blocks[i], 1, 64),
			transformer.InRange("the number of channels in a stage", c.Channels[i], 1, 4096))
	}
	return err
}

func (c Config) input() checkpoint.Input {
	return checkpoint.Input{Preprocess: c.Preprocess, Mean: c.Mean, Std: c.Std}
}

var architectures = map[string]Config{
	"resnet18": {Blocks: [stages]int{2, 2, 2, 2}, Channels: [stages]int{64, 128, 256, 512}},
	"resnet50": {Blocks: [stages]int{3, 4, 6, 3}, Channels: [stages]int{64, 128, 256, 512}, Bottleneck: true},
}

// timmDefaults holds the value that each of timm's other arguments must keep.
var timmDefaults = map[string]any{"in_chans": 3.0, "global_pool": "avg"}

func parseConfig(text []byte) (Config, error) {
	name, modelType, err := checkpoint.Identify(text)
	if err != nil {
		return Config{}, err
	}
	c, ok := architectures[name]
	if !ok {
		return c, fmt.Errorf("the architecture %q is not supported, only timm's resnet18 and resnet50", cmp.Or(name, modelType))
	}
	f, err := checkpoint.ParseTimm(text)
	if err != nil {
		return c, err
	}
	if cmp.Or(f.Pool, "avg") != "avg" {
		return c, fmt.Errorf("global_pool %q is not supported, only avg", f.Pool)
	}
	for _, key := range slices.Sorted(maps.Keys(f.Args)) {
		known := key == "layers" || key == "channels" || strings.HasPrefix(key, "drop_") || key == "zero_init_last"
		if !known && !reflect.DeepEqual(f.Args[key], timmDefaults[key]) {
			return c, fmt.Errorf("%s = %v in model_args is not supported", key, f.Args[key])
		}
	}
	var sizes struct {
		Args struct{ Layers, Channels *[stages]int } `json:"model_args"`
	}
	sizes.Args.Layers, sizes.Args.Channels = &c.Blocks, &c.Channels
	c.Preprocess, c.Mean, c.Std, c.Classes = f.Input.Preprocess, f.Input.Mean, f.Input.Std, f.Classes
	err = jsonfile.Unmarshal(text, &sizes)
	return c, cmp.Or(err, c.Validate())
}

// files returns timm's config.json, if it can say all that c does.
func (c Config) files() (checkpoint.Files, error) {
	f := checkpoint.Timm{
		Architecture: "resnet18", Args: map[string]any{"layers": c.Blocks, "channels": c.Channels},
		Pool: "avg", Input: c.input(), Classes: c.Classes,
	}
	if c.Bottleneck {
		f.Architecture = "resnet50"
	}
	files := checkpoint.Files{}
	if err := files.Add(checkpoint.ConfigFile, f.File()); err != nil {
		return nil, err
	}
	if read, err := parseConfig(files[checkpoint.ConfigFile]); err != nil || read.Preprocess != c.Preprocess {
		return nil, fmt.Errorf("timm can't describe the resize and crop %+v", c.Preprocess)
	}
	return files, nil
}
