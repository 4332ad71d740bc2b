package checkpoint

import (
	"regexp"
	"slices"
	"strings"
)

// A Layout says what a file calls each parameter. Models declare theirs under the names of timm's ViT, and of the original MAE.
// The zero Layout keeps those names.
type Layout struct {
	// Family is transformers' model_type, or "cait" for that model of timm's.
	Family string
	// Bare means that the backbone was saved without a head, and so without transformers' prefix.
	Bare bool
	// TwoHeads means that the distillation token has a classifier too.
	TwoHeads bool
	// NewDecoder means that an MAE's decoder blocks have the names that transformers 5 writes. It reads the older ones too.
	NewDecoder bool
}

// A rename replaces a pattern. In the new name, % stands for the backbone's prefix, and {a,b,c} for tensors that each hold a third
// of the rows.
type rename struct{ pattern, to string }

var (
	caitNames = []rename{
		{`ls(\d)\.gamma`, "gamma_$1"},
		{`^(blocks_token_only.*)qkv`, "${1}{q,k,v}"},
	}
	transformersNames = []rename{
		{`^cls_token`, "%embeddings.cls_token"},
		{`^dist_token`, "%embeddings.distillation_token"},
		{`^pos_embed`, "%embeddings.position_embeddings"},
		{`^patch_embed\.proj`, "%embeddings.patch_embeddings.projection"},
		{`^blocks`, "%encoder.layer"},
		{`attn\.qkv`, "attention.attention.{query,key,value}"},
		{`attn\.proj`, "attention.output.dense"},
		{`ls(\d)\.gamma`, "layer_scale$1.lambda1"},
		{`^norm\.`, "%layernorm."},
		{`^head\.`, "classifier."},
		{`^decoder_blocks`, "decoder_layers"},
		{`^(decoder_|mask_token)`, "decoder.$1"},
	}
	// DINOv2 keeps timm's names for these.
	vitBlockNames = []rename{
		{`norm1`, "layernorm_before"},
		{`norm2`, "layernorm_after"},
		{`mlp\.fc1`, "intermediate.dense"},
		{`mlp\.fc2`, "output.dense"},
	}
	twoHeadNames = []rename{
		{`^classifier`, "cls_classifier"},
		{`^head_dist`, "distillation_classifier"},
	}
	newDecoderNames = []rename{{`decoder_layers`, "decoder_encoder.layer"}}
)

// prefix returns what comes before the names of the backbone's tensors.
func (l Layout) prefix() string {
	if l.Bare {
		return ""
	}
	return strings.TrimSuffix(l.Family, "_mae") + "."
}

func (l Layout) renames() []rename {
	switch {
	case l.Family == "":
		return nil
	case l.Family == "cait":
		return caitNames
	case l.Family == "dinov2":
		return transformersNames
	case l.TwoHeads:
		return slices.Concat(transformersNames, vitBlockNames, twoHeadNames)
	case l.NewDecoder:
		return slices.Concat(transformersNames, vitBlockNames, newDecoderNames)
	}
	return slices.Concat(transformersNames, vitBlockNames)
}

// namer returns a function from a parameter's name to those of the tensors that hold its rows.
func (l Layout) namer() func(name string) []string {
	renames := l.renames()
	patterns := make([]*regexp.Regexp, len(renames))
	for i, r := range renames {
		patterns[i] = regexp.MustCompile(r.pattern)
	}
	return func(name string) []string {
		for i, pattern := range patterns {
			name = pattern.ReplaceAllString(name, renames[i].to)
		}
		before, rest, _ := strings.Cut(strings.Replace(name, "%", l.prefix(), 1), "{")
		choices, after, _ := strings.Cut(rest, "}")
		names := strings.Split(choices, ",")
		for i, choice := range names {
			names[i] = before + choice + after
		}
		return names
	}
}

// unused reports whether a tensor is known to play no part in a model's output: the pooler, which no classifier reads, the token
// that stood for masked patches in pre-training, and BatchNorm's counter.
func (l Layout) unused(name string) bool {
	name = strings.TrimPrefix(name, l.prefix())
	return strings.HasPrefix(name, "pooler.dense.") || name == "embeddings.mask_token" || strings.HasSuffix(name, ".num_batches_tracked")
}
