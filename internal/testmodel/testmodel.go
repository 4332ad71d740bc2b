// Package testmodel gives tests and examples tiny seeded models, synthetic pictures, and the real ones where those are asked for.
package testmodel

import (
	"context"
	"io/fs"
	"os"
	"testing"

	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/vit"
	"github.com/vitshield/vitshield/weights/hub"
)

// ViTConfig returns the settings of the tiny classifier: 32×32 pixels, patches of 8, three layers and ten classes.
func ViTConfig() vit.Config {
	return vit.Config{
		Preprocess: pixels.Preprocess{Width: 32, Height: 32},
		Mean:       [3]float32{0.5, 0.5, 0.5}, Std: [3]float32{0.5, 0.5, 0.5},
		PatchSize: 8, Layers: 3, Width: 32, Heads: 2, Hidden: 64, Epsilon: 1e-6,
		Classes: []string{"airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"},
	}
}

// MAEConfig returns the settings of the tiny autoencoder, which takes the classifier's size but has another normalisation.
func MAEConfig() mae.Config {
	return mae.Config{
		Preprocess: pixels.Preprocess{Width: 32, Height: 32},
		Mean:       [3]float32{0.485, 0.456, 0.406}, Std: [3]float32{0.229, 0.224, 0.225},
		PatchSize: 8, Epsilon: 1e-6, MaskRatio: 0.5,
		Encoder: mae.Stack{Layers: 3, Width: 32, Heads: 2, Hidden: 64},
		Decoder: mae.Stack{Layers: 2, Width: 16, Heads: 2, Hidden: 32},
	}
}

// NewViT returns the tiny classifier, in float32. It is untrained, but its label depends on the image.
func NewViT() *vit.Model {
	return must(vit.New(context.Background(), ViTConfig(), nn.Init(1, nn.FanIn), nn.LoadOptions{Precision: nn.F32}))
}

// NewMAE returns the tiny autoencoder, untrained and in float32.
func NewMAE() *mae.Model {
	return must(mae.New(context.Background(), MAEConfig(), mae.Init(MAEConfig(), 2), nn.LoadOptions{Precision: nn.F32}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Real returns a checkpoint from the Hugging Face hub or its cache. It skips the test unless VITSHIELD_TEST_MODELS is 1.
func Real(tb testing.TB, hubName string) fs.FS {
	tb.Helper()
	if os.Getenv("VITSHIELD_TEST_MODELS") != "1" {
		tb.Skip("set VITSHIELD_TEST_MODELS=1 to test with " + hubName)
	}
	dir, err := hub.FromEnv().Fetch(tb.Context(), hubName)
	if err != nil {
		tb.Fatal(err)
	}
	return os.DirFS(dir)
}

// Data returns the folder of outside test data that VITSHIELD_TEST_DATA names, and skips the test if there is none.
func Data(tb testing.TB) string {
	tb.Helper()
	dir := os.Getenv("VITSHIELD_TEST_DATA")
	if dir == "" {
		tb.Skip("set VITSHIELD_TEST_DATA to test with outside data")
	}
	return dir
}
