package swin_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/swin"
)

// Package models compares Swin with its libraries, and tests what every architecture must do.

func TestSitesAndDepth(t *testing.T) {
	m, tape := testmodel.Load(t, swin.Load, testmodel.Fixture("swin"), nn.F32), nn.NewTape(t.Context())
	info, x := m.Info(), testmodel.Pictures(tape, m.Info().Preprocess).Detach()
	nearly := cmpopts.EquateApprox(0, 1e-5)
	want, trace := m.Forward(tape, x, nn.Probe{}), tape.Trace(nn.Block)
	m.Forward(tape, x, nn.Probe{Hook: trace})
	for layer, shape := range [][]int{{2, 144, 4}, {2, 144, 4}, {2, 36, 8}, {2, 36, 8}, {2, 9, 16}, {2, 9, 16}} {
		got := m.Forward(tape, x, nn.Probe{Depth: layer + 1})
		if !slices.Equal(got.Shape(), shape) || !cmp.Equal(got.Data, trace.At(nn.Block, layer).Data, nearly) {
			t.Errorf("a pass of %d blocks gives %v, not that block's output", layer+1, got.Shape())
		}
	}
	for kind := nn.QKV; kind <= nn.Pooled; kind <<= 1 {
		halve := nn.HookFunc(kind, func(t *nn.Tape, _ nn.Site, x nn.Tensor) nn.Tensor { return t.Scale(x, 0.5) })
		same := cmp.Equal(want.Data, m.Forward(tape, x, nn.Probe{Hook: halve}).Data, nearly)
		if same != (info.Sites&kind == 0) {
			t.Errorf("a hook at %v left the output the same: %v", kind, same)
		}
	}
}
