package vit

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"maps"
	"strings"

	"github.com/vitshield/vitshield/internal/checkpoint"
)

// timmTable has a line for each of timm's names, with the arguments that it gives its class. scripts/fixtures/timm_table.py
// writes it.
//
//go:embed timm.txt
var timmTable []byte

// timmEntry returns the JSON of a name's arguments, or nil.
func timmEntry(name string) []byte {
	for line := range bytes.Lines(timmTable) {
		if entry, args, _ := bytes.Cut(line, []byte(" ")); string(entry) == name {
			return args
		}
	}
	return nil
}

// timmArgs is the arguments of timm's constructors that a Config follows.
type timmArgs struct {
	Size       checkpoint.Pair `json:"img_size"`
	PatchSize  checkpoint.Pair `json:"patch_size"`
	Width      int             `json:"embed_dim"`
	Layers     int             `json:"depth"`
	Heads      int             `json:"num_heads"`
	MLPRatio   float64         `json:"mlp_ratio"`
	QKVBias    bool            `json:"qkv_bias"`
	LayerScale float64         `json:"init_values"`

	Pool         string `json:"global_pool"`
	ClassToken   bool   `json:"class_token"`
	Registers    int    `json:"reg_tokens"`
	NoEmbedClass bool   `json:"no_embed_class"`
	PreNorm      bool   `json:"pre_norm"`
	FinalNorm    bool   `json:"final_norm"`
	FCNorm       *bool  `json:"fc_norm"`
	QKNorm       bool   `json:"qk_norm"`
	Activation   string `json:"act_layer"`
	Dynamic      bool   `json:"dynamic_img_size"`

	ClassLayers   int     `json:"depth_token_only"`
	ClassMLPRatio float64 `json:"mlp_ratio_token_only"`

	// In timm these are classes, which only the table can name.
	Epsilon   float32 `json:"epsilon"`
	SwiGLU    bool    `json:"packed_swiglu"`
	Distilled bool    `json:"distilled"`
}

// timmFixed holds the value that each of timm's other arguments must keep.
var timmFixed = map[string]any{
	"in_chans": 3.0, "pos_embed": "learn", "proj_bias": true, "dynamic_img_pad": false, "use_naflex": false,
	"scale_attn_norm": false, "scale_mlp_norm": false, "pool_include_prefix": false,
}

var timmPoolings = map[string]Pooling{"token": ClassToken, "avg": PatchMean, "map": PatchAttention}

func isCaiT(name string) bool { return strings.HasPrefix(name, "cait_") }

// timmArgsOf applies a file's model_args over those of its architecture.
func timmArgsOf(f checkpoint.Timm) (timmArgs, error) {
	a := timmArgs{
		Size: checkpoint.Pair{224, 224}, PatchSize: checkpoint.Pair{16, 16}, Width: 768, Layers: 12, Heads: 12, MLPRatio: 4, QKVBias: true,
		Pool: "token", ClassToken: true, FinalNorm: true, Activation: "gelu", Epsilon: 1e-6, ClassMLPRatio: 4,
	}
	if isCaiT(f.Architecture) {
		a.ClassLayers = 2
	}
	var args map[string]any
	if err := json.Unmarshal(timmEntry(f.Architecture), &args); err != nil {
		return a, err
	}
	maps.Copy(args, f.Args) // even a null replaces the architecture's value, with that of timm's class
	if _, replaced := f.Args["norm_layer"]; replaced {
		delete(args, "epsilon")
	}
	f.Args = args
	err := f.Follow(&a, timmFixed)
	return a, cmp.Or(err, f.CheckPool(a.Pool))
}

func readTimm(fsys fs.FS) (c Config, layout checkpoint.Layout, err error) {
	f, err := checkpoint.ReadTimm(fsys)
	if err != nil {
		return c, layout, err
	}
	a, err := timmArgsOf(f)
	if err != nil {
		return c, layout, checkpoint.InConfig(err)
	}
	a.Size = cmp.Or(f.Size, a.Size)
	c, err = a.config()
	c.Preprocess, c.Mean, c.Std, c.Classes, c.Timm = f.Input.Preprocess, f.Input.Mean, f.Input.Std, f.Classes, f.Architecture
	if c.ClassLayers > 0 {
		layout.Family = checkpoint.CaiT
	}
	return c, layout, checkpoint.InConfig(err)
}

// config leaves out the classes and the preprocessing.
func (a timmArgs) config() (Config, error) {
	activation, activationErr := checkpoint.ParseActivation("act_layer", a.Activation)
	patchSize, sizeErr := a.PatchSize.Square("patch_size")
	c := Config{
		PatchSize: patchSize, Layers: a.Layers + a.ClassLayers, Width: a.Width, Heads: a.Heads, Epsilon: a.Epsilon,
		Hidden: checkpoint.Floor(float64(a.Width) * a.MLPRatio), Activation: activation, GatedMLP: a.SwiGLU,
		Pooling: timmPoolings[a.Pool], FinalNorm: a.finalNorm(), NoClassToken: !a.ClassToken, Registers: a.Registers,
		PreNorm: a.PreNorm, NoQKVBias: !a.QKVBias, QKNorm: a.QKNorm, LayerScale: a.LayerScale != 0, ClassLayers: a.ClassLayers,
	}
	if a.SwiGLU {
		c.Hidden /= 2
	}
	if a.Distilled {
		c.DistillationToken, c.Pooling = true, BothTokens
	}
	if a.NoEmbedClass {
		c.Unplaced = c.prefix()
	}
	if a.Dynamic {
		c.PositionGrid, c.SmoothPositions = image.Pt(a.Size[1], a.Size[0]).Div(max(1, patchSize)), true
	}
	return c, cmp.Or(activationErr, sizeErr, a.supported())
}

func (a timmArgs) finalNorm() FinalNorm {
	switch {
	case !a.FinalNorm:
		return NoFinalNorm
	case *cmp.Or(a.FCNorm, new(a.Pool == "avg")):
		return AfterPooling
	}
	return BeforePooling
}

func (a timmArgs) supported() error {
	_, knownPool := timmPoolings[a.Pool]
	switch {
	case !knownPool:
		return fmt.Errorf("global_pool %q is not supported, only token, avg and map", a.Pool)
	case a.Pool != "token" && (a.Distilled || a.ClassLayers > 0):
		return fmt.Errorf("global_pool %q is not supported in a distilled DeiT or a CaiT", a.Pool)
	case a.Distilled && (a.Registers > 0 || a.finalNorm() == AfterPooling):
		return errors.New("reg_tokens and fc_norm are not supported in a distilled DeiT")
	case a.ClassLayers > 0 && a.ClassMLPRatio != a.MLPRatio:
		return fmt.Errorf("mlp_ratio_token_only %g is not supported: it must equal mlp_ratio", a.ClassMLPRatio)
	}
	return nil
}
