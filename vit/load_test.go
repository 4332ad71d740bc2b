package vit_test

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/vit"
)

const config, processor = "config.json", "preprocessor_config.json"

// Stored calibrations are bound to these, so they must never change.
func TestIDsArePinned(t *testing.T) {
	ids := map[string]string{
		"vit":                         "464bd963921a4d18",
		"timm-vit":                    "464bd963921a4d18", // the same weights, with fused queries, keys and values
		"deit-distilled":              "829762ef35ffc10c",
		"dinov2":                      "c04c5a8a94e5b940",
		"timm-cait":                   "8fcb89fe3017fe2f",
		"google/vit-base-patch16-224": "e236e9dfae45a9c6",
	}
	for name, want := range ids {
		testmodel.EachReference(t, []string{name}, func(t *testing.T, r testmodel.Reference) {
			for _, p := range []nn.Precision{nn.F32, nn.Int8} {
				if got := testmodel.Load(t, vit.Load, r.Checkpoint, p).Info().ID; got != want {
					t.Errorf("ID of %s at %v = %s, want %s", name, p, got, want)
				}
			}
		})
	}
}

func TestIDFollowsTheFunction(t *testing.T) {
	m := fixture(t, "vit")
	for name, test := range map[string]struct {
		change func(c *vit.Config)
		same   bool
	}{
		"mean":    {func(c *vit.Config) { c.Mean[2] = 0.5 }, false},
		"std":     {func(c *vit.Config) { c.Std[0] = 0.5 }, false},
		"epsilon": {func(c *vit.Config) { c.Epsilon = 1e-12 }, false},
		"heads":   {func(c *vit.Config) { c.Heads = 2 }, false},
		"no head": {func(c *vit.Config) { c.Classes = nil }, false},
		"names":   {func(c *vit.Config) { c.Classes[0] = "yak" }, true},
		"crop":    {func(c *vit.Config) { c.Preprocess.ShortSide = 20 }, true},
	} {
		c := m.Config()
		test.change(&c)
		other, err := vit.New(t.Context(), c, m.Params(), nn.LoadOptions{Precision: nn.BF16})
		if err != nil {
			t.Fatal(err)
		}
		if same := other.Info().ID == m.Info().ID; same != test.same {
			t.Errorf("%s: the ID stayed the same: %v", name, same)
		}
	}
	if got := m.Info().Classes; !slices.Equal(got, []string{"ant", "bee", "cat", "dog", "eel"}) {
		t.Errorf("classes = %q", got)
	}
}

func TestRefusalsNameTheFileAndTheCause(t *testing.T) {
	edit := testmodel.Edit
	replace := func(old, to string) func(string) string {
		return func(name string) string { return strings.Replace(name, old, to, 1) }
	}
	for want, fsys := range map[string]fs.FS{
		`config.json: model_type "swin"`:                  edit("vit").Set(config, `{"model_type": "swin"}`),
		"masked autoencoder":                              edit("mae"),
		`config.json: hidden_act "mish"`:                  edit("vit").Set(config, `{"hidden_act": "mish"}`),
		"config.json: num_channels 1":                     edit("vit").Set(config, `{"num_channels": 1}`),
		"config.json: patch_size [4 2]":                   edit("vit").Set(config, `{"patch_size": [4, 2]}`),
		"config.json: the patch size is 0":                edit("vit").Set(config, `{"patch_size": 0}`),
		"config.json: the number of layers is 2000000000": edit("vit").Set(config, `{"num_hidden_layers": 2000000000}`),
		"config.json: the width is -12":                   edit("vit").Set(config, `{"hidden_size": -12}`),
		"not a multiple of the 5 heads":                   edit("vit").Set(config, `{"num_attention_heads": 5}`),
		"config.json: the MLP's width":                    edit("dinov2").Set(config, `{"mlp_ratio": 1e300}`),
		"config.json: image_size [2 2]":                   edit("vit").Set(config, `{"image_size": 2}`),
		"more than the limit":                             edit("vit").Set(config, `{"hidden_size": 6144, "num_hidden_layers": 200}`),
		"more than 1 GiB":                                 edit("vit").Set(processor, `{"size": 1024}`),
		"has the number 9":                                edit("vit").Set(config, `{"id2label": {"9": "yak"}}`),
		"config.json: line 1: invalid char":               edit("vit").Write(config, []byte("<html>")),
		"config.json: it has neither":                     edit("vit").Write(config, []byte("{}")),
		"open config.json":                                edit("vit").Write(config, nil),

		"save the image processor":                        edit("vit").Write(processor, nil),
		`preprocessor_config.json: the image processor "`: edit("vit").Set(processor, `{"image_processor_type": "BeitImageProcessor"}`),
		"preprocessor_config.json: do_resize":             edit("vit").Set(processor, `{"do_resize": false}`),
		"preprocessor_config.json: only do_rescale":       edit("vit").Set(processor, `{"rescale_factor": 1}`),
		"preprocessor_config.json: resample 9":            edit("vit").Set(processor, `{"resample": 9}`),
		"preprocessor_config.json: mean":                  edit("vit").Set(processor, `{"image_std": [1, 0, 1]}`),
		"preprocessor_config.json: [1,2] is neither":      edit("vit").Set(processor, `{"image_std": [1, 2]}`),
		"[null,0.5,0.5] is neither":                       edit("vit").Set(processor, `{"image_mean": [null, 0.5, 0.5]}`),
		"preprocessor_config.json: a shortest_edge":       edit("dinov2").Set(processor, `{"do_center_crop": false}`),

		`config.json: timm's architecture "beit_`: edit("timm-vit").Set(config, `{"architecture": "beit_base_patch16_224"}`),
		"config.json: scale_mlp_norm = true":      edit("timm-vit").Set(config, `{"model_args": {"scale_mlp_norm": true}}`),
		`config.json: act_layer "mish"`:           edit("timm-vit").Set(config, `{"model_args": {"act_layer": "mish"}}`),
		`config.json: global_pool "avg"`:          edit("timm-vit").Set(config, `{"global_pool": "avg"}`),
		`config.json: crop_mode "border"`:         edit("timm-vit").Set(config, `{"pretrained_cfg": {"crop_mode": "border"}}`),
		"config.json: crop_pct 0":                 edit("timm-vit").Set(config, `{"pretrained_cfg": {"crop_pct": 0}}`),
		"config.json: the number of classes":      edit("timm-vit").Set(config, `{"model_args": {"num_classes": 2000000000}}`),

		"are missing: classifier.weight":                        edit("vit").Rename(replace("classifier.weight", "")),
		"doesn't explain: register_tokens":                      edit("dinov2").Rename(replace("dinov2.embeddings.mask_token", "register_tokens")),
		"doesn't explain: blocks.1.":                            edit("timm-vit").Set(config, `{"model_args": {"depth": 1}}`),
		"key.bias":                                              edit("vit").Set(config, `{"qkv_bias": false}`),
		"has the shape [20 12], but config.json calls for [24 ": edit("vit").Set(config, `{"intermediate_size": 24}`),
		"model.safetensors":                                     edit("vit").Write("model.safetensors", []byte("version https://git-lfs")),
	} {
		if _, err := vit.Load(t.Context(), fsys, nn.LoadOptions{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestANullInModelArgsIsTheDefaultOfTimmsClass(t *testing.T) {
	edited := testmodel.Edit("timm-clip").Set(config, `{"model_args": {"act_layer": null, "norm_layer": null}}`)
	if c := testmodel.Load(t, vit.Load, edited, nn.F32).Config(); c.Activation != 0 || c.Epsilon != 1e-6 {
		t.Errorf("got the activation %v and the epsilon %g", c.Activation, c.Epsilon)
	}
}

func TestOlderAndEditedFiles(t *testing.T) {
	edit := testmodel.Edit
	text := func(file, text string) testmodel.Editable { return edit("vit").Write(file, []byte(text)) }
	halves := [3]float32{0.5, 0.5, 0.5}
	for name, test := range map[string]struct {
		fsys fs.FS
		want func(c *vit.Config)
	}{
		"a bare size, a BOM and CRLF": {text(processor, "\uFEFF{\r\n\"size\": 16}\r\n"), func(c *vit.Config) { c.Mean, c.Std = halves, halves }},
		"UTF-16, as PowerShell writes it": {
			text(processor, "\xff\xfe"+strings.Join(strings.Split(`{"size": 16}`, ""), "\x00")+"\x00"),
			func(c *vit.Config) { c.Mean, c.Std = halves, halves },
		},
		"one mean, and nulls": {
			edit("vit").Set(processor, `{"image_mean": 0.5, "crop_size": null, "do_center_crop": null, "size": [16, 16]}`),
			func(c *vit.Config) { c.Mean = halves },
		},
		"no normalisation": {
			edit("vit").Set(processor, `{"do_normalize": null}`),
			func(c *vit.Config) { c.Mean, c.Std = [3]float32{}, [3]float32{1, 1, 1} },
		},
		"a DeiT feature extractor": {
			text(processor, `{"feature_extractor_type": "DeiTFeatureExtractor", "size": 20, "crop_size": 16}`),
			func(c *vit.Config) {
				c.Mean, c.Std = halves, halves
				c.Preprocess = pixels.Preprocess{Width: 16, Height: 16, ResizeWidth: 20, ResizeHeight: 20, Filter: pixels.Bicubic}
			},
		},
		"transformers' own epsilon": {edit("vit").Set(config, `{"layer_norm_eps": null}`), func(c *vit.Config) { c.Epsilon = 1e-12 }},
		"a count for labels": {
			edit("vit").Set(config, `{"id2label": null, "num_labels": 5}`),
			func(c *vit.Config) { clear(c.Classes) },
		},
	} {
		want := fixture(t, "vit").Config()
		test.want(&want)
		if diff := cmp.Diff(want, testmodel.Load(t, vit.Load, test.fsys, nn.F32).Config()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
