package vit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/internal/checkpoint"
)

func named(name string) (Config, error) {
	text := fmt.Appendf(nil, `{"architecture": %q, "num_classes": 1000, "pretrained_cfg": {}}`, name)
	c, _, err := readConfig(checkpoint.Files{checkpoint.ConfigFile: text})
	return c, err
}

func TestEachOfTimmsNamesIsFollowedOrRefusedByItsArgument(t *testing.T) {
	followed := 0
	for line := range strings.Lines(string(timmTable)) {
		name, _, _ := strings.Cut(line, " ")
		c, err := named(name)
		if err != nil && !strings.Contains(err.Error(), "an argument of "+name) {
			t.Errorf("%s: %v", name, err)
		}
		if err == nil && c.Validate() == nil {
			followed++
		}
	}
	if followed < 160 {
		t.Errorf("only %d names are followed", followed)
	}
}

// The sizes are those of timm's constructors.
func TestTimmNamesGiveTheirSizes(t *testing.T) {
	for name, want := range map[string]string{
		"vit_tiny_patch16_384":             "16 192 12 3 768 0 false false true",
		"vit_small_patch32_224":            "32 384 12 6 1536 0 false false true",
		"vit_base_patch8_224":              "8 768 12 12 3072 0 false false true",
		"vit_base_patch16_224_miil":        "16 768 12 12 3072 0 false false false",
		"vit_large_patch32_384":            "32 1024 24 16 4096 0 false false true",
		"vit_huge_patch14_224":             "14 1280 32 16 5120 0 false false true",
		"vit_base_patch14_dinov2":          "14 768 12 12 3072 0 false true true",
		"deit_small_patch16_224":           "16 384 12 6 1536 0 false false true",
		"deit_base_distilled_patch16_384":  "16 768 12 12 3072 0 true false true",
		"deit_small_distilled_patch16_224": "16 384 12 6 1536 0 true false true",
		"cait_xxs36_224":                   "16 192 38 4 768 2 false true true",
		"cait_xs24_384":                    "16 288 26 6 1152 2 false true true",
		"cait_s24_224":                     "16 384 26 8 1536 2 false true true",
		"cait_m48_448":                     "16 768 50 16 3072 2 false true true",
	} {
		c, err := named(name)
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprint(c.PatchSize, c.Width, c.Layers, c.Heads, c.Hidden, c.ClassLayers, c.DistillationToken, c.LayerScale, !c.NoQKVBias)
		if _, err := declare(c); err != nil || got != want || c.Classes[1] != "goldfish" || c.Epsilon != 1e-6 {
			t.Errorf("%s: got %s, want %s; class %q, epsilon %g, error %v", name, got, want, c.Classes[1], c.Epsilon, err)
		}
	}
}
