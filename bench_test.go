package vitshield_test

import (
	"fmt"
	"image"
	"runtime"
	"testing"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// These need VITSHIELD_TEST_MODELS=1.

var benchmarkModels = [][2]string{
	{"ViT-B", vitshield.DefaultModel},
	{"ViT-S", "timm/vit_small_patch16_224.augreg_in21k_ft_in1k"},
	{"ViT-Ti", "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"},
}

func atEachPrecision(b *testing.B, name, model string, run func(b *testing.B, o vitshield.Options, photo image.Image)) {
	for _, p := range []nn.Precision{nn.F32, nn.BF16, nn.Int8} {
		b.Run(name+"/"+p.String(), func(b *testing.B) {
			testmodel.Real(b, model)
			b.ReportAllocs()
			run(b, vitshield.Options{Model: model, Precision: p}, must(pixels.Open("cmd/vitshield/demo.jpg")))
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// warmLoop times f after a first call, which sizes the working memory.
func warmLoop(b *testing.B, f func()) {
	f()
	for b.Loop() {
		f()
	}
}

func BenchmarkLoad(b *testing.B) {
	atEachPrecision(b, "ViT-B", vitshield.DefaultModel, func(b *testing.B, o vitshield.Options, _ image.Image) {
		warmLoop(b, func() { must(vitshield.Load(b.Context(), o)) })
	})
}

func BenchmarkClassify(b *testing.B) {
	for _, m := range benchmarkModels {
		atEachPrecision(b, m[0], m[1], func(b *testing.B, o vitshield.Options, photo image.Image) {
			model, t := must(vitshield.OpenModel(b.Context(), o)), nn.NewTape(b.Context())
			for _, threads := range []int{1, runtime.GOMAXPROCS(0)} {
				b.Run(fmt.Sprint("threads=", threads), func(b *testing.B) {
					t.SetThreads(threads)
					warmLoop(b, func() { must(nn.Classify(t, model, photo)) })
				})
			}
		})
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, preset := range detect.PresetNames() {
		atEachPrecision(b, preset, vitshield.DefaultModel, func(b *testing.B, o vitshield.Options, photo image.Image) {
			o.Preset = preset
			if _, err := detect.BuiltIn(preset, o.Precision); err != nil {
				b.Skip(err)
			}
			guard := must(vitshield.Load(b.Context(), o))
			warmLoop(b, func() { must(guard.Check(b.Context(), photo)) })
		})
	}
}

func BenchmarkManyCallers(b *testing.B) {
	atEachPrecision(b, "default", vitshield.DefaultModel, func(b *testing.B, o vitshield.Options, photo image.Image) {
		guard := must(vitshield.Load(b.Context(), o))
		b.SetParallelism(4) // callers for each core
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				must(guard.Check(b.Context(), photo))
			}
		})
	})
}

func BenchmarkPGD(b *testing.B) {
	atEachPrecision(b, "ViT-B", vitshield.DefaultModel, func(b *testing.B, o vitshield.Options, photo image.Image) {
		model, t := must(vitshield.OpenModel(b.Context(), o)), nn.NewTape(b.Context())
		warmLoop(b, func() { must(attack.Run(t, attack.NewPGD(8.0/255), model, photo, -1, attack.AtInput)) })
	})
}
