package convnet

import (
	"cmp"
	"io/fs"

	"github.com/vitshield/vitshield/internal/checkpoint"
)

var timmArchitectures = map[string]Config{
	"resnet18":  {Blocks: [stages]int{2, 2, 2, 2}},
	"resnet34":  {Blocks: [stages]int{3, 4, 6, 3}},
	"resnet26":  {Blocks: [stages]int{2, 2, 2, 2}, Bottleneck: true},
	"resnet50":  {Blocks: [stages]int{3, 4, 6, 3}, Bottleneck: true},
	"resnet101": {Blocks: [stages]int{3, 4, 23, 3}, Bottleneck: true},
	"resnet152": {Blocks: [stages]int{3, 8, 36, 3}, Bottleneck: true},
}

// timmArgs is the arguments of timm's constructor that a Config follows.
type timmArgs struct {
	Blocks   [stages]int `json:"layers"`
	Channels [stages]int `json:"channels"`
}

// timmFixed holds the value that each of timm's other arguments must keep.
var timmFixed = map[string]any{"in_chans": 3.0, "global_pool": "avg"}

func readTimm(fsys fs.FS) (Config, error) {
	f, err := checkpoint.ReadTimm(fsys)
	if err != nil {
		return Config{}, err
	}
	c := timmArchitectures[f.Architecture]
	args := timmArgs{c.Blocks, [stages]int{64, 128, 256, 512}}
	err = f.Follow(&args, timmFixed)
	c.Blocks, c.Channels = args.Blocks, args.Channels
	c.Preprocess, c.Mean, c.Std, c.Classes = f.Input.Preprocess, f.Input.Mean, f.Input.Std, f.Classes
	return c, checkpoint.InConfig(cmp.Or(err, f.CheckPool("avg"), c.Validate()))
}

func timmFiles(c Config) (checkpoint.Files, error) {
	f := checkpoint.Timm{
		Architecture: "resnet18", Args: map[string]any{"layers": c.Blocks, "channels": c.Channels},
		Pool: "avg", Input: c.input(), Classes: c.Classes,
	}
	if c.Bottleneck {
		f.Architecture = "resnet50"
	}
	return f.Files()
}
