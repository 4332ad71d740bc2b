package rollout_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/rollout"
	"github.com/vitshield/vitshield/vit"
)

// The references multiply whole matrices of the libraries' unfused attention.
func TestMatchesPyTorch(t *testing.T) {
	names := slices.Concat(testmodel.Classifiers, []string{"google/vit-base-patch16-224", "facebook/dinov2-small", "timm/deit_tiny_patch16_224.fb_in1k"})
	testmodel.EachReference(t, names, func(t *testing.T, r testmodel.Reference) {
		m, tape := testmodel.Load(t, vit.Load, r.Checkpoint, nn.F32), nn.NewTape(t.Context())
		info, x := m.Info(), testmodel.Pictures(tape, m.Info().Preprocess)
		r.Check(t, "rollout.gradient", testmodel.Gradient(t, tape, rollout.Attention(tape, m, x), x))

		var maps rollout.Maps
		m.Forward(tape, x.Detach(), nn.Probe{Hook: &maps})
		rows := make([]nn.Tensor, info.Layers)
		for layer := range rows {
			rows[layer] = maps.Row(tape, info, layer)
		}
		r.Check(t, "rollout", tape.Concat(0, rows...))

		for layer := range min(info.Layers, 4) {
			maps.Reset()
			m.Forward(tape, x.Detach(), nn.Probe{Hook: &maps, Depth: layer + 1})
			rows[layer] = maps.Row(tape, info, layer)
		}
		r.Check(t, "rollout", tape.Concat(0, rows...))
	})
}

func TestWarmMapsAllocateNothing(t *testing.T) {
	m, tape, img := testmodel.NewViT(), nn.NewTape(t.Context()), testmodel.Images(1, 1)[0]
	var maps rollout.Maps
	pass := func() {
		tape.Reset(t.Context())
		maps.Reset()
		m.Forward(tape, tape.Input(img, m.Info().Preprocess), nn.Probe{Hook: &maps})
		maps.Row(tape, m.Info(), 2)
	}
	pass()
	if n := testmodel.Allocations(pass); n != 0 || tape.Err() != nil {
		t.Errorf("%g allocations, error %v", n, tape.Err())
	}
}

type noAttention struct{ nn.Model }

func (noAttention) Info() nn.Info { return nn.Info{Layers: 3, Sites: nn.Block} }

func TestMissingAttentionFailsTheTape(t *testing.T) {
	m, tape := testmodel.NewViT(), nn.NewTape(t.Context())
	var maps rollout.Maps
	for _, depth := range []int{3, 1} { // the second pass must not borrow the first one's layers
		m.Forward(tape, tape.Zeros(1, 32, 32, 3), nn.Probe{Hook: &maps, Depth: depth})
	}
	if maps.Row(tape, m.Info(), 1); tape.Err() == nil {
		t.Error("a layer beyond the pass gave no error")
	}
	tape.Reset(t.Context())
	if rollout.Attention(tape, noAttention{m}, tape.Zeros(1, 32, 32, 3)); tape.Err() == nil {
		t.Error("a model without attention gave no error")
	}
}

func Example() {
	model, img := testmodel.NewViT(), testmodel.Images(1, 1)[0] // or vit.Load and pixels.Open
	tape, info := nn.NewTape(context.Background()), model.Info()

	attention := rollout.Attention(tape, model, tape.Input(img, info.Preprocess))
	patch, across := nn.Argmax(attention.Data), info.Tokens.Grid.X
	fmt.Println("row", patch/across, "column", patch%across, tape.Err())
	// Output: row 1 column 3 <nil>
}
