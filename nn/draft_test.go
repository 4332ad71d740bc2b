package nn_test

import (
	"slices"
	"testing"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vit"
)

func TestADraftIsNearPyTorchBothWays(t *testing.T) {
	testmodel.EachReference(t, []string{"vit", "dinov2", "timm-swiglu"}, func(t *testing.T, r testmodel.Reference) {
		for _, p := range []nn.Precision{nn.F32, nn.BF16, nn.Int8} {
			m, tape := testmodel.Load(t, vit.Load, r.Checkpoint, p), nn.NewTape(t.Context())
			tape.SetDraft(true)
			x := testmodel.Pictures(tape, m.Info().Preprocess)
			y := m.Forward(tape, x, nn.Probe{})
			r.Within(0.08).Check(t, "output", y)
			r.Within(0.25).Check(t, "gradient", testmodel.Gradient(t, tape, y, x))
		}
	})
}

func TestADraftEndsWithReset(t *testing.T) {
	m, tape := testmodel.Load(t, vit.Load, testmodel.Fixture("vit"), nn.F32), nn.NewTape(t.Context())
	pass := func() (logits, gradient []float32) {
		x := testmodel.Pictures(tape, m.Info().Preprocess)
		y := m.Forward(tape, x, nn.Probe{})
		return slices.Clone(y.Data), slices.Clone(testmodel.Gradient(t, tape, y, x).Data)
	}
	logits, gradient := pass()
	tape.SetDraft(true)
	if draft, _ := pass(); slices.Equal(draft, logits) == kernel.Native(kernel.Int8) {
		t.Errorf("a draft gives %v for %v, though it should be rounded exactly where int8 is fast", draft, logits)
	}
	tape.Reset(t.Context())
	if after, afterGradient := pass(); !slices.Equal(after, logits) || !slices.Equal(afterGradient, gradient) {
		t.Error("a pass after a draft differs from one before it")
	}
}
