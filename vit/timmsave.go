package vit

import (
	"cmp"
	"errors"
	"maps"
	"reflect"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/nn"
)

// timmFiles spells out in model_args every size, and whatever else differs from the architecture's own.
func timmFiles(c Config) (checkpoint.Files, error) {
	name := cmp.Or(c.Timm, c.timmName())
	own, err := timmArgsOf(checkpoint.Timm{Architecture: name})
	if err != nil {
		return nil, nil //nolint:nilerr // timm has no such model, so the other layout must do
	}
	want := c.timmArgs(own)
	var args, same map[string]any
	if err := errors.Join(checkpoint.Convert(want, &args), checkpoint.Convert(own, &same)); err != nil {
		return nil, err
	}
	for _, size := range []string{"img_size", "patch_size", "embed_dim", "depth", "num_heads", "mlp_ratio"} {
		delete(same, size)
	}
	maps.DeleteFunc(args, func(key string, value any) bool { return reflect.DeepEqual(value, same[key]) })
	return checkpoint.Timm{Architecture: name, Args: args, Pool: want.Pool, Input: c.input(), Classes: c.Classes}.Files()
}

// timmName returns a name that picks the right class of timm's.
func (c Config) timmName() string {
	switch {
	case c.ClassLayers > 0:
		return "cait_s24_224"
	case c.DistillationToken:
		return "deit_base_distilled_patch16_224"
	case c.GatedMLP:
		return "vit_giant_patch14_dinov2"
	case c.Epsilon == 1e-5:
		return "vit_base_patch16_clip_224"
	}
	return "vit_base_patch16_224"
}

// timmArgs returns an architecture's arguments, with those changed that model_args can change.
func (c Config) timmArgs(a timmArgs) timmArgs {
	a.Size, a.PatchSize, a.Dynamic = c.builtSize(), checkpoint.Pair{c.PatchSize, c.PatchSize}, c.SmoothPositions
	a.Width, a.Layers, a.Heads, a.ClassLayers = c.Width, c.Layers-c.ClassLayers, c.Heads, c.ClassLayers
	a.MLPRatio = checkpoint.Ratio(c.Hidden, c.Width)
	if c.GatedMLP {
		a.MLPRatio = checkpoint.Ratio(2*c.Hidden, c.Width)
	}
	if c.ClassLayers > 0 {
		a.ClassMLPRatio = a.MLPRatio
	}
	if c.LayerScale {
		a.LayerScale = cmp.Or(a.LayerScale, 1e-5)
	} else {
		a.LayerScale = 0
	}
	a.Pool = "token"
	for name, pooling := range timmPoolings {
		if pooling == c.Pooling {
			a.Pool = name
		}
	}
	a.FinalNorm = c.FinalNorm != NoFinalNorm
	if a.finalNorm() != c.FinalNorm {
		a.FCNorm = new(c.FinalNorm == AfterPooling)
	}
	a.ClassToken, a.Registers, a.NoEmbedClass = !c.NoClassToken, c.Registers, c.Unplaced > 0
	a.QKVBias, a.QKNorm, a.PreNorm = !c.NoQKVBias, c.QKNorm, c.PreNorm
	a.Activation = cmp.Or(c.Activation, nn.GELU).String()
	return a
}
