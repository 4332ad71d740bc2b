package checkpoint

import (
	"fmt"
	"slices"
	"strings"
)

// A Layout says what a file calls each parameter. Models declare theirs under the names of timm's ViT and ResNet, and of
// the original MAE and Swin. The zero Layout keeps those names.
type Layout struct {
	// Family is transformers' model_type, or CaiT or TimmSwin.
	Family string
	// Bare means that the backbone is saved without a head, and so without transformers' prefix.
	Bare bool
	// TwoHeads means that the distillation token has a classifier too.
	TwoHeads bool
	// Gated means that the MLPs are SwiGLU.
	Gated bool
}

// The families of timm's that don't keep the declared names.
const (
	CaiT     = "cait"
	TimmSwin = "timm swin"
)

// A rename replaces a pattern. In the new name, % stands for the backbone's prefix, and {a,b,c} for tensors that each
// hold an equal share of the rows.
type rename struct{ pattern, to string }

// A scheme is one family's names.
type scheme struct {
	prefix  string
	renames []rename // give the names that are saved, which every version of the library reads
	modern  []rename // lead from those to transformers 5's own, which it may save and which adapters use
	unused  string   // matches the tensors that play no part in the output, less the prefix
	flat    string   // matches the parameters that are stored without their leading dimensions of one
}

var (
	mlpNames = []rename{
		{`norm1`, "layernorm_before"},
		{`norm2`, "layernorm_after"},
		{`mlp\.fc1`, "intermediate.dense"},
		{`mlp\.fc2`, "output.dense"},
	}
	modernBlockNames = []rename{
		{`attention\.(attention|self)\.\{query,key,value\}`, "attention.{q,k,v}_proj"},
		{`attention\.output\.dense`, "attention.o_proj"},
		{`intermediate\.dense`, "mlp.fc1"},
		{`output\.dense`, "mlp.fc2"},
	}
	encoderNames = []rename{
		{`^cls_token`, "%embeddings.cls_token"},
		{`^dist_token`, "%embeddings.distillation_token"},
		{`^reg_token`, "%embeddings.register_tokens"},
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
	twoHeadNames = []rename{{`^classifier`, "cls_classifier"}, {`^head_dist`, "distillation_classifier"}}
	gatedNames   = []rename{{`mlp\.fc1`, "mlp.weights_in"}, {`mlp\.fc2`, "mlp.weights_out"}}
	// Transformers 5 saves an MAE's decoder blocks so.
	decoderNames = []rename{{`decoder_layers`, "decoder_encoder.layer"}}

	towerNames = []rename{
		{`^cls_token`, "%embeddings.class_embedding"},
		{`^pos_embed`, "%embeddings.position_embedding.weight"},
		{`^patch_embed\.proj`, "%embeddings.patch_embedding"},
		{`^norm_pre`, "%pre_layrnorm"},
		{`^norm\.`, "%post_layernorm."},
		{`^blocks`, "%encoder.layers"},
		{`\.norm(\d)`, ".layer_norm$1"},
		{`attn\.qkv`, "self_attn.{q,k,v}_proj"},
		{`\.attn\.proj`, ".self_attn.out_proj"},
		{`^head\.`, "classifier."},
	}
	swinNames = []rename{
		{`^patch_embed\.proj`, "%embeddings.patch_embeddings.projection"},
		{`^patch_embed\.norm`, "%embeddings.norm"},
		{`^absolute_pos_embed`, "%embeddings.position_embeddings"},
		{`^layers`, "%encoder.layers"},
		{`attn\.qkv`, "attention.self.{query,key,value}"},
		{`attn\.proj`, "attention.output.dense"},
		{`attn\.relative`, "attention.self.relative"},
		{`^norm\.`, "%layernorm."},
		{`^head\.`, "classifier."},
	}
	resNetNames = slices.Concat(
		renumber(`^layer%d\.`, "%%encoder.stages.%d.layers.", -1),
		renumber(`\.conv%d\.`, ".layer.%d.convolution.", -1),
		renumber(`\.bn%d\.`, ".layer.%d.normalization.", -1),
		[]rename{
			{`^conv1`, "%embedder.embedder.convolution"},
			{`^bn1`, "%embedder.embedder.normalization"},
			{`downsample\.0`, "shortcut.convolution"},
			{`downsample\.1`, "shortcut.normalization"},
			{`^fc\.`, "classifier.1."},
		})
)

// MaxStages is the most stages that the names provide for.
const MaxStages = 6

// renumber adds to the number in a name. The highest goes first, so that none is raised twice.
func renumber(pattern, to string, add int) (renames []rename) {
	for i := MaxStages; i >= 0; i-- {
		renames = append(renames, rename{fmt.Sprintf(pattern, i), fmt.Sprintf(to, i+add)})
	}
	return renames
}

const (
	// No classifier reads the pooler, and the mask token stood for hidden patches in pre-training.
	unusedOfViT = `^pooler\.dense\.|^embeddings\.mask_token$`
	// A whole CLIP or SigLIP also has the text side, and the layers that match an image with a text.
	unusedOfTower = `^(text_model|text_projection|visual_projection|head)\.|^logit_(scale|bias)$|position_ids$`
	// Older checkpoints of Swin keep what follows from its sizes.
	unusedOfSwin = `relative_position_index$|attn_mask$|^embeddings\.mask_token$`
	// BatchNorm counts the batches that it was trained on.
	unusedOfResNet = `\.num_batches_tracked$`
)

func (l Layout) scheme() scheme {
	switch l.Family {
	case CaiT:
		return scheme{renames: []rename{{`ls(\d)\.gamma`, "gamma_$1"}, {`^(blocks_token_only.*)qkv`, "${1}{q,k,v}"}}}
	case "vit", "vit_mae", "deit":
		return scheme{
			prefix:  strings.TrimSuffix(l.Family, "_mae"),
			renames: slices.Concat(encoderNames, mlpNames, onlyIf(l.TwoHeads, twoHeadNames)),
			modern:  slices.Concat(modernBlockNames, []rename{{`%encoder\.layer\.`, "%layers."}}),
			unused:  unusedOfViT,
		}
	case "dinov2", "dinov2_with_registers":
		return scheme{
			prefix:  l.Family,
			renames: slices.Concat(encoderNames, onlyIf(l.Gated, gatedNames)),
			modern:  slices.Concat(modernBlockNames, []rename{{`weights_in`, "{gate,up}_proj"}, {`weights_out`, "down_proj"}}),
			unused:  unusedOfViT,
		}
	case "clip": // its classifier reads the tokens before the last norm
		return scheme{"vision_model", towerNames, nil, unusedOfTower + `|^post_layernorm\.`, `^(cls_token|pos_embed)$`}
	case "siglip":
		return scheme{"vision_model", towerNames, nil, unusedOfTower, `^pos_embed$`}
	case "swin":
		return scheme{
			prefix:  "swin",
			renames: slices.Concat(swinNames, mlpNames),
			modern:  slices.Concat(modernBlockNames, []rename{{`self\.relative`, "relative_position_bias.relative"}}),
			unused:  unusedOfSwin,
		}
	case TimmSwin: // it counts a merging of patches as the start of the next stage
		merging := renumber(`^layers\.%d\.downsample`, "layers.%d.downsample", 1)
		return scheme{renames: append(merging, rename{`^head\.`, "head.fc."}), unused: unusedOfSwin}
	case "resnet":
		return scheme{prefix: "resnet", renames: resNetNames, unused: unusedOfResNet}
	}
	return scheme{unused: unusedOfResNet}
}

func onlyIf(condition bool, renames []rename) []rename {
	if condition {
		return renames
	}
	return nil
}
