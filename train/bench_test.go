package train_test

import (
	"fmt"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/train"
	"github.com/vitshield/vitshield/vit"
)

// BenchmarkStep times one step of Classifier on four images, after a first that allocates.
func BenchmarkStep(b *testing.B) {
	for _, width := range []int{192, 768} {
		for _, p := range []nn.Precision{nn.F32, nn.BF16} {
			b.Run(fmt.Sprint("width=", width, "/", p), func(b *testing.B) {
				c, o := testmodel.ViTConfig(), train.DefaultClassifierOptions()
				c.Preprocess, c.PatchSize = pixels.Preprocess{Width: 224, Height: 224}, 16
				c.Layers, c.Width, c.Heads, c.Hidden = 12, width, width/64, 4*width
				d := fixtureData(c.Classes)
				d.Train = d.Train[:4]
				o.Precision, o.Epochs, o.Progress = p, 1+b.N, func(p nn.Progress) {
					switch p.Step {
					case 1:
						b.ResetTimer()
					case p.Steps:
						b.StopTimer()
					}
				}
				must(train.Classifier(b.Context(), must(vit.New(b.Context(), c, nn.Init(1, 0.02), f32)), d, o))
			})
		}
	}
}
