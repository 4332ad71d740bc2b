package vit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/internal/jsonfile"
)

// timmArgs is the arguments of timm's constructors that a Config follows.
type timmArgs struct {
	PatchSize  checkpoint.Pair `json:"patch_size"`
	Width      int             `json:"embed_dim"`
	Layers     int             `json:"depth"`
	Heads      int             `json:"num_heads"`
	MLPRatio   float64         `json:"mlp_ratio"`
	QKVBias    bool            `json:"qkv_bias"`
	LayerScale float64         `json:"init_values"`

	ClassLayers   int     `json:"depth_token_only"`
	ClassMLPRatio float64 `json:"mlp_ratio_token_only"`
}

const timmEpsilon = 1e-6

// timmSizes holds the width, layers and heads that a name stands for. A CaiT's name gives its layers as a number.
var timmSizes = map[string][3]int{
	"tiny": {192, 12, 3}, "small": {384, 12, 6}, "base": {768, 12, 12}, "large": {1024, 24, 16}, "huge": {1280, 32, 16},
	"xxs": {192, 0, 4}, "xs": {288, 0, 6}, "s": {384, 0, 8}, "m": {768, 0, 16},
}

var (
	timmViT  = regexp.MustCompile(`^(?:vit|deit)_(tiny|small|base|large|huge)(?:_distilled)?_patch(\d\d?)_(?:\d+|\d+_miil|dinov2)$`)
	timmCaiT = regexp.MustCompile(`^cait_(xxs|xs|s|m)(\d\d?)_\d+$`)
)

// timmDefaults holds the value that each of timm's other arguments must keep.
var timmDefaults = map[string]any{
	"in_chans": 3.0, "global_pool": "token", "class_token": true, "pos_embed": "learn", "final_norm": true, "proj_bias": true,
	"reg_tokens": 0.0, "no_embed_class": false, "pre_norm": false, "fc_norm": false, "qk_norm": false, "dynamic_img_pad": false,
	"scale_attn_norm": false, "scale_mlp_norm": false, "pool_include_prefix": false, "act_layer": "gelu",
}

// timmIgnored lists the arguments that change nothing at inference on the configured size, besides the rates of dropout.
var timmIgnored = []string{"weight_init", "fix_init", "dynamic_img_size"}

func timmArgsOf(name string) (timmArgs, error) {
	a := timmArgs{MLPRatio: 4, ClassMLPRatio: 4, QKVBias: !strings.HasSuffix(name, "_miil")}
	parts := append(timmViT.FindStringSubmatch(name), timmCaiT.FindStringSubmatch(name)...)
	if parts == nil {
		return a, fmt.Errorf("timm's architecture %q is not supported, only plain ViT, DeiT, DINO, DINOv2 and CaiT", name)
	}
	size := timmSizes[parts[1]]
	number, _ := strconv.Atoi(parts[2]) // the pattern holds digits
	a.Width, a.Layers, a.Heads, a.PatchSize = size[0], size[1], size[2], checkpoint.Pair{number, number}
	if timmCaiT.MatchString(name) {
		a.Layers, a.PatchSize, a.ClassLayers = number, checkpoint.Pair{16, 16}, 2
	}
	if a.ClassLayers > 0 || strings.HasSuffix(name, "_dinov2") {
		a.LayerScale = 1
	}
	return a, nil
}

// override applies a file's model_args, and refuses those that it doesn't know to be harmless.
func (a *timmArgs) override(args map[string]any) error {
	known := map[string]any{}
	if err := convert(a, &known); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(args)) {
		_, followed := known[key]
		harmless := args[key] == nil || strings.Contains(key, "drop_") || slices.Contains(timmIgnored, key)
		if !followed && !harmless && !reflect.DeepEqual(args[key], timmDefaults[key]) {
			return fmt.Errorf("%s = %v in model_args is not supported", key, args[key])
		}
	}
	return convert(args, a)
}

// convert moves values between a struct and a map by their JSON names.
func convert(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return jsonfile.Unmarshal(text, to)
}

func parseTimm(text []byte, name string) (c Config, layout checkpoint.Layout, err error) {
	a, err := timmArgsOf(name)
	if err != nil {
		return c, layout, err
	}
	f, err := checkpoint.ParseTimm(text)
	if err != nil {
		return c, layout, err
	}
	if err := a.override(f.Args); err != nil {
		return c, layout, err
	}
	switch {
	case cmp.Or(f.Pool, "token") != "token":
		return c, layout, fmt.Errorf("global_pool %q is not supported, only token", f.Pool)
	case a.ClassLayers > 0 && a.ClassMLPRatio != a.MLPRatio:
		return c, layout, fmt.Errorf("mlp_ratio_token_only %g is not supported: it must equal mlp_ratio", a.ClassMLPRatio)
	}
	c = Config{
		Preprocess: f.Input.Preprocess, Mean: f.Input.Mean, Std: f.Input.Std, Classes: f.Classes, Timm: name,
		Layers: a.Layers + a.ClassLayers, Width: a.Width, Heads: a.Heads, Hidden: checkpoint.Floor(float64(a.Width) * a.MLPRatio),
		Epsilon: timmEpsilon, NoQKVBias: !a.QKVBias, LayerScale: a.LayerScale != 0, ClassLayers: a.ClassLayers,
	}
	if strings.Contains(name, "_distilled_") {
		c.DistillationToken, c.Pooling = true, BothTokens
	}
	if c.ClassLayers > 0 {
		layout.Family = "cait"
	}
	c.PatchSize, err = a.PatchSize.Square("patch_size")
	return c, layout, err
}

// timmFiles spells every size out in model_args, so that the architecture's name only has to pick timm's class.
func timmFiles(c Config) (checkpoint.Files, error) {
	name, ratio := "vit_base_patch16_224", checkpoint.Ratio(c.Hidden, c.Width)
	args := map[string]any{
		"img_size": checkpoint.Pair{c.Preprocess.Height, c.Preprocess.Width}, "patch_size": c.PatchSize,
		"embed_dim": c.Width, "depth": c.Layers - c.ClassLayers, "num_heads": c.Heads, "mlp_ratio": ratio, "qkv_bias": !c.NoQKVBias,
	}
	if c.LayerScale {
		args["init_values"] = 1e-5
	}
	switch {
	case c.ClassLayers > 0:
		name, args["depth_token_only"], args["mlp_ratio_token_only"] = "cait_s24_224", c.ClassLayers, ratio
	case c.DistillationToken:
		name = "deit_base_distilled_patch16_224"
	}
	f := checkpoint.Timm{Architecture: cmp.Or(c.Timm, name), Args: args, Pool: "token", Input: c.input(), Classes: c.Classes}
	files := checkpoint.Files{}
	return files, files.Add(checkpoint.ConfigFile, f.File())
}
