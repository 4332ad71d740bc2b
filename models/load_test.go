package models_test

import (
	"image"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
)

const config, processor, adapter = "config.json", "preprocessor_config.json", "adapter_config.json"

// Stored calibrations are bound to these, so they must never change.
func TestIDsArePinned(t *testing.T) {
	for name, want := range map[string]string{
		"clip": "8205ef8976830e3c", "siglip": "87ca489b16068097", "timm-swiglu": "a131f8cc28dfca4d",
		"vit-dora": "e22a5b0eee723e59", "swin": "fd3163e3ce9fd165", "resnet": "5d04d538c3d408d7",
	} {
		if got := testmodel.Load(t, models.Load, testmodel.Fixture(name), nn.Auto).Info().ID; got != want {
			t.Errorf("ID of %s = %s, want %s", name, got, want)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	edit := testmodel.Edit
	for want, fsys := range map[string]fs.FS{
		"examples/served":                 edit("vit").Set(config, `{"model_type": "swinv2"}`),
		"config.json: auto_map":           edit("vit").Set(config, `{"auto_map": {"AutoModel": "mine.Mine"}}`),
		"config.json: quantization":       edit("swin").Set(config, `{"quantization_config": {"bits": 4}}`),
		"config.json: is_causal":          edit("clip").Set(config, `{"vision_config": {"is_causal": true}}`),
		"config.json: head_dim 2":         edit("vit").Set(config, `{"head_dim": 2}`),
		"num_labels is 3":                 edit("vit").Set(config, `{"num_labels": 3}`),
		`"../model.safetensors" is not`:   edit("vit").Set(config, `{"transformers_weights": "../model.safetensors"}`),
		"other.safetensors: file does":    edit("vit").Set(config, `{"transformers_weights": "other.safetensors"}`),
		"too few for a window_size of 4":  edit("swin").Set(config, `{"window_size": 4}`),
		"downsample_in_bottleneck":        edit("resnet").Set(config, `{"downsample_in_bottleneck": true}`),
		"don't tile evenly":               edit("timm-swin").Set(config, `{"model_args": {"img_size": 28}}`),
		"block_fn = ResPostBlock":         edit("timm-vit").Set(config, `{"architecture": "vit_base_patch16_rpn_224"}`),
		`adapter_config.json: peft_type`:  edit("vit-dora").Set(adapter, `{"peft_type": "IA3"}`),
		"init_lora_weights pissa":         edit("vit-dora").Set(adapter, `{"init_lora_weights": "pissa"}`),
		"a_new_idea is not supported":     edit("vit-dora").Set(adapter, `{"a_new_idea": 1}`),
		"don't fit r = 4":                 edit("vit-dora").Set(adapter, `{"r": 4}`),
		"lora_magnitude_vector":           edit("vit-dora").Set(adapter, `{"use_dora": false}`),
		"without its adapter_config.json": edit("vit-dora").Write(adapter, nil),
		"holds only an adapter":           edit("vit-dora").Write(config, nil),
		"adapter_model.safetensors: file": edit("vit-dora").Write("adapter_model.safetensors", nil),
	} {
		if _, err := models.Load(t.Context(), fsys, nn.LoadOptions{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestTransformersWeightsNamesTheFile(t *testing.T) {
	other, _ := fs.ReadFile(testmodel.Fixture("vit-multi-label"), "model.safetensors")
	edited := testmodel.Edit("vit").Write("other.safetensors", other).Set(config, `{"transformers_weights": "other.safetensors"}`)
	got := testmodel.Load(t, models.Load, edited, nn.F32)
	if got.Params().ID() != testmodel.Load(t, models.Load, testmodel.Fixture("vit-multi-label"), nn.F32).Params().ID() {
		t.Error("the usual file was read")
	}
}

// The usual way to fine-tune gives a backbone its head in the adapter alone.
func TestAnAdapterBringsItsOwnHead(t *testing.T) {
	backbone := testmodel.Edit("vit-dora").Set(config, `{"architectures": ["ViTModel"], "id2label": null}`).Rename(func(name string) string {
		if strings.HasPrefix(name, "classifier") {
			return ""
		}
		return strings.TrimPrefix(name, "vit.")
	})
	got, _ := answer(t, testmodel.Load(t, models.Load, backbone, nn.F32))
	want, _ := answer(t, testmodel.Load(t, models.Load, testmodel.Fixture("vit-dora"), nn.F32))
	if !slices.Equal(got.Data, want.Data) {
		t.Errorf("got %v, want %v", got.Data, want.Data)
	}
}

func TestOnWhiteFollowsTheProcessor(t *testing.T) {
	edit, invisible := testmodel.Edit, image.NewNRGBA(image.Rect(0, 0, 20, 20)) // stored as black
	for name, test := range map[string]struct {
		fsys fs.FS
		want float32
	}{
		"ViT":             {edit("vit"), 0},
		"ViT, asked":      {edit("vit").Set(processor, `{"do_convert_rgb": true}`), 1},
		"SigLIP, unsaid":  {edit("siglip").Write(processor, []byte(`{"size": [18, 18]}`)), 1},
		"SigLIP, null":    {edit("siglip").Set(processor, `{"do_convert_rgb": null}`), 0},
		"CLIP, forbidden": {edit("clip").Set(processor, `{"do_convert_rgb": false}`), 0},
		"timm's CLIP":     {edit("timm-clip"), 0},
	} {
		p := testmodel.Load(t, models.Load, test.fsys, nn.F32).Info().Preprocess
		if seen := nn.NewTape(t.Context()).Input(invisible, p).Data; slices.Min(seen) != test.want || slices.Max(seen) != test.want {
			t.Errorf("%s: the model sees %v, want %v", name, seen[:3], test.want)
		}
	}
}
