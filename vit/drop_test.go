package vit_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/swin"
	"github.com/vitshield/vitshield/vit"
)

func allBut(patches, dropped int) []int {
	var kept []int
	for patch := range patches {
		if patch != dropped {
			kept = append(kept, patch)
		}
	}
	return kept
}

// To drop a token is to let no other attend to it.
func TestDroppingMatchesMaskedAttention(t *testing.T) {
	m, tape := testmodel.NewViT(), nn.NewTape(t.Context())
	x := testmodel.Pictures(tape, m.Info().Preprocess).Detach()
	const dropped = 5
	ignore := nn.HookFunc(nn.Scores, func(t *nn.Tape, _ nn.Site, scores nn.Tensor) nn.Tensor {
		scores = t.Clone(scores)
		for i := 1 + dropped; i < len(scores.Data); i += scores.Dim(-1) {
			scores.Data[i] = -math.MaxFloat32
		}
		return scores
	})
	want := m.Forward(tape, x, nn.Probe{Hook: ignore})
	got := m.Forward(tape, x, nn.Probe{Keep: slices.Repeat([][]int{allBut(16, dropped)}, x.Dim(0))})
	if diff := cmp.Diff(want.Data, got.Data, nearly); diff != "" {
		t.Error(diff)
	}
}

func TestOneImageUnderSeveralSubsets(t *testing.T) {
	eachFixture(t, func(t *testing.T, m *vit.Model, tape *nn.Tape, x nn.Tensor) {
		k := m.Info().Tokens
		x = tape.Watch(tape.Clone(tape.Slice(x, 0, 0, 1)))
		keep := [][]int{allBut(k.Patches(), 1), allBut(k.Patches(), 0)}
		both := m.Forward(tape, x, nn.Probe{Keep: keep})
		second := m.Forward(tape, x, nn.Probe{Keep: keep[1:]})
		if diff := cmp.Diff(second.Data, both.Item(1), nearly); diff != "" {
			t.Errorf("alone and in a batch:\n%s", diff)
		}
		gradient := testmodel.Gradient(t, tape, second, x).Data
		if dropped, kept := gradient[0], gradient[3*k.PatchSize]; dropped != 0 || kept == 0 {
			t.Errorf("the gradient is %g in the dropped patch and %g in the next", dropped, kept)
		}
	})
}

func TestBadSubsetsFail(t *testing.T) {
	m := testmodel.NewViT()
	for _, keep := range [][][]int{{}, {{}}, {{0, 1}, {2}}, {{16}}, {{-1}}} {
		tape := nn.NewTape(t.Context())
		m.Forward(tape, tape.Zeros(1, 32, 32, 3), nn.Probe{Keep: keep})
		if tape.Err() == nil {
			t.Errorf("keeping %v gave no error", keep)
		}
	}
}

func TestOtherModelsRefuseToDrop(t *testing.T) {
	windowed := testmodel.Load(t, swin.Load, testmodel.Fixture("swin"), nn.F32)
	hooked := nn.WithHook(testmodel.NewViT(), nn.HookFunc(0, nil))
	for _, m := range []nn.Model{windowed, hooked} {
		tape := nn.NewTape(t.Context())
		x := tape.Slice(testmodel.Pictures(tape, m.Info().Preprocess), 0, 0, 1)
		m.Forward(tape, x, nn.Probe{Keep: [][]int{{0}}})
		if m.Info().Tokens.CanDrop || !errors.Is(tape.Err(), nn.ErrCannotDrop) {
			t.Errorf("%T: CanDrop is %v, and the error %v", m, m.Info().Tokens.CanDrop, tape.Err())
		}
	}
}
