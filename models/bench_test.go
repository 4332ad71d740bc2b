package models_test

import (
	"path"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
)

func BenchmarkForward(b *testing.B) {
	for _, name := range append([]string{"google/vit-base-patch16-224", "google/siglip-base-patch16-224"}, testmodel.RealStaged...) {
		for _, precision := range []nn.Precision{nn.F32, nn.BF16, nn.Int8} {
			b.Run(path.Base(name)+"/"+precision.String(), func(b *testing.B) {
				m := testmodel.Load(b, models.Load, testmodel.Real(b, name), precision)
				tape := nn.NewTape(b.Context())
				x := tape.Slice(testmodel.Pictures(tape, m.Info().Preprocess).Detach(), 0, 0, 1)
				mark := tape.Mark()
				for b.Loop() {
					m.Forward(tape, x, nn.Probe{})
					tape.Rewind(mark)
				}
			})
		}
	}
}
