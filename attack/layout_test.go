package attack

import (
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vit"
)

// The attacks that read a transformer's tokens must follow a distillation token, pooled patches, and class attention.
func TestTokenLayouts(t *testing.T) {
	for _, fixture := range []string{"deit-distilled", "dinov2", "timm-cait"} {
		t.Run(fixture, func(t *testing.T) {
			m := testmodel.Load(t, vit.Load, testmodel.Fixture(fixture), nn.F32)
			attacks := []string{"patch-fool:steps=3,patches=2", "attention-fool:steps=3,patches=2", "se:steps=1"}
			if _, err := declareRefiner(m.Info()); fixture == "timm-cait" {
				wantError(t, err, "a class token and patches")
			} else {
				attacks = append(attacks, "tr:steps=1,modules="+savedModules(t, m))
			}
			for _, name := range attacks {
				tape := seeded(t)
				x := tape.Input(trainingImages[0], m.Info().Preprocess)
				dst, y := tape.Clone(x), answers(tape, m, x)
				a, loss := named(t, m, name), nn.CrossEntropyLoss
				if transfer, ok := a.(Transfer); ok {
					loss = transfer.Attack.(PGD).loss()
				}
				must(t, a.Perturb(tape, dst, m, x, y))
				if before, after := loss(tape, m, x, y).Data[0], loss(tape, m, dst, y).Data[0]; !(after > before) {
					t.Errorf("%s took the loss from %g to %g", name, before, after)
				}
			}
		})
	}
}
