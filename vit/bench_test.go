package vit_test

import (
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/vit"
)

// BenchmarkThreads classifies with seeded weights in ViT-B/16's shape, so it downloads nothing. Run it with -cpu 1,2,4 and so on.
func BenchmarkThreads(b *testing.B) {
	config, img := testmodel.ViTConfig(), testmodel.Images(1, 1)[0]
	config.Preprocess = pixels.Preprocess{Width: 224, Height: 224}
	config.PatchSize, config.Layers, config.Width, config.Heads, config.Hidden = 16, 12, 768, 12, 3072
	for _, p := range []nn.Precision{nn.F32, nn.BF16, nn.Int8} {
		m, err := vit.New(b.Context(), config, nn.Init(1, nn.FanIn), nn.LoadOptions{Precision: p})
		if err != nil {
			b.Fatal(err)
		}
		classifyWhile := func(b *testing.B, more func() bool) {
			for tape := nn.NewTape(b.Context()); more(); {
				if _, err := nn.Classify(tape, m, img); err != nil {
					b.Error(err)
				}
			}
		}
		b.Run(p.String()+"/one caller", func(b *testing.B) {
			done := 0
			classifyWhile(b, func() bool { done++; return done <= b.N })
		})
		b.Run(p.String()+"/a caller a thread", func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) { classifyWhile(b, pb.Next) })
		})
	}
}
