package vit_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vit"
)

var nearly = cmpopts.EquateApprox(0, 1e-5)

func fixture(t *testing.T, name string) *vit.Model {
	t.Helper()
	return testmodel.Load(t, vit.Load, testmodel.Fixture(name), nn.F32)
}

// eachFixture gives a test every architecture, with a batch for it.
func eachFixture(t *testing.T, test func(t *testing.T, m *vit.Model, tape *nn.Tape, x nn.Tensor)) {
	testmodel.EachReference(t, testmodel.Classifiers, func(t *testing.T, r testmodel.Reference) {
		m, tape := testmodel.Load(t, vit.Load, r.Checkpoint, nn.F32), nn.NewTape(t.Context())
		test(t, m, tape, testmodel.Pictures(tape, m.Info().Preprocess).Detach())
	})
}

func output(t *testing.T, m nn.Model) []float32 {
	tape := nn.NewTape(t.Context())
	return m.Forward(tape, testmodel.Pictures(tape, m.Info().Preprocess).Detach(), nn.Probe{}).Data
}

// The references start from image files, so they also hold each checkpoint to its own resize, crop, mean and std.
func TestMatchesTransformersAndTimm(t *testing.T) {
	testmodel.EachReference(t, slices.Concat(testmodel.Classifiers, testmodel.RealClassifiers), func(t *testing.T, r testmodel.Reference) {
		m, tape := testmodel.Load(t, vit.Load, r.Checkpoint, nn.F32), nn.NewTape(t.Context())
		x := testmodel.Pictures(tape, m.Info().Preprocess)
		y := m.Forward(tape, x, nn.Probe{})
		r.Check(t, "output", y)
		r.Check(t, "gradient", testmodel.Gradient(t, tape, y, x))

		trace := tape.Trace(nn.Probs)
		r.Check(t, "output", m.Forward(tape, x.Detach(), nn.Probe{Hook: trace}))
		r.Check(t, "attention.first", trace.At(nn.Probs, 0))
		r.Check(t, "attention.last", trace.At(nn.Probs, m.Info().Layers-1))
	})
}

func TestHooksSeeEverySiteAndChangeNothing(t *testing.T) {
	eachFixture(t, func(t *testing.T, m *vit.Model, tape *nn.Tape, x nn.Tensor) {
		info := m.Info()
		want, trace := m.Forward(tape, x, nn.Probe{}), tape.Trace(info.Sites)
		if diff := cmp.Diff(want.Data, m.Forward(tape, x, nn.Probe{Hook: trace}).Data, nearly); diff != "" {
			t.Errorf("a traced pass differs from a fused one:\n%s", diff)
		}
		fromHead := info.Head.Classify(tape, info.Head.Norm(tape, trace.At(nn.Block, info.Layers-1)))
		if diff := cmp.Diff(want.Data, fromHead.Data, nearly); diff != "" {
			t.Errorf("the head on the last block's output:\n%s", diff)
		}
		for kind := nn.QKV; kind <= nn.Pooled; kind <<= 1 {
			halve := nn.HookFunc(kind, func(t *nn.Tape, _ nn.Site, x nn.Tensor) nn.Tensor { return t.Scale(x, 0.5) })
			if same := cmp.Equal(want.Data, m.Forward(tape, x, nn.Probe{Hook: halve}).Data, nearly); same != (info.Sites&kind == 0) {
				t.Errorf("a hook at %v left the output the same: %v", kind, same)
			}
		}
	})
}

func TestDepthComputesOnlyThePrefixTokens(t *testing.T) {
	eachFixture(t, func(t *testing.T, m *vit.Model, tape *nn.Tape, x nn.Tensor) {
		info, trace := m.Info(), tape.Trace(nn.Block)
		m.Forward(tape, x, nn.Probe{Hook: trace})
		for layer := range info.Layers {
			want := trace.At(nn.Block, layer)
			if info.HasClassToken(layer) {
				want = tape.Slice(want, 1, 0, info.PrefixAt(layer))
			}
			if diff := cmp.Diff(want.Data, m.Forward(tape, x, nn.Probe{Depth: layer + 1}).Data, nearly); diff != "" {
				t.Errorf("depth %d:\n%s", layer+1, diff)
			}
		}
	})
}

func TestOneModelServesManyGoroutines(t *testing.T) {
	m := fixture(t, "timm-cait")
	want := output(t, m)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if got := output(t, m); !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
	group.Wait()
}

func TestWrongSizeAndCancellationFailTheTape(t *testing.T) {
	m, tape := testmodel.NewViT(), nn.NewTape(t.Context())
	for _, shape := range [][]int{{1, 32, 40, 3}, {1, 3, 32, 32}, {32, 32, 3}, {3072}} {
		tape.Reset(t.Context())
		m.Forward(tape, tape.Zeros(shape...), nn.Probe{})
		if err := tape.Err(); err == nil || !strings.Contains(err.Error(), fmt.Sprint(shape)) {
			t.Errorf("shape %v: %v", shape, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := nn.Classify(nn.NewTape(ctx), m, testmodel.Images(1, 1)[0]); !errors.Is(err, context.Canceled) {
		t.Errorf("Classify: %v", err)
	}
	if _, err := vit.Load(ctx, testmodel.Fixture("vit"), nn.LoadOptions{}); !errors.Is(err, context.Canceled) {
		t.Errorf("Load: %v", err)
	}
}

// A layer counts as computed if its output is right.
func TestCancellationStopsAPassWithinOneLayer(t *testing.T) {
	c := testmodel.ViTConfig()
	c.Layers = 8
	m, err := vit.New(t.Context(), c, nn.Init(1, nn.FanIn), nn.LoadOptions{Precision: nn.F32})
	if err != nil {
		t.Fatal(err)
	}
	run := func(forward, backward int) (outputs [][]float32, backwards int, err error) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		hook := nn.HookFunc(nn.Block, func(t *nn.Tape, _ nn.Site, x nn.Tensor) nn.Tensor {
			if outputs = append(outputs, slices.Clone(x.Data)); len(outputs) == forward {
				cancel()
			}
			return t.Custom(t.Clone(x), func(grad []float32, inputs [][]float32) {
				copy(inputs[0], grad)
				if backwards++; backwards == backward {
					cancel()
				}
			}, x)
		})
		tape := nn.NewTape(ctx)
		x := tape.Watch(tape.Input(testmodel.Images(1, 1)[0], c.Preprocess))
		err = tape.Backward(m.Forward(tape, x, nn.Probe{Hook: hook}))
		return outputs, backwards, err
	}
	right, _, _ := run(0, 0)
	for _, at := range []int{1, 4, 7} {
		outputs, backwards, err := run(at, 0)
		computed := 0
		for layer, y := range outputs {
			if slices.Equal(y, right[layer]) {
				computed++
			}
		}
		if computed != at || backwards != 0 || !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled after %d layers: %d ran forwards and %d backwards, error %v", at, computed, backwards, err)
		}
		if _, backwards, err = run(0, at); backwards != at || !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled after %d layers backwards: %d ran, error %v", at, backwards, err)
		}
	}
}

// A plain pass keeps no maps, and a reduced precision has kernels of its own for attention.
func TestEveryPrecisionGivesAttentionMaps(t *testing.T) {
	attention := func(p nn.Precision) []float32 {
		m, tape := testmodel.Load(t, vit.Load, testmodel.Fixture("vit"), p), nn.NewTape(t.Context())
		trace := tape.Trace(nn.Probs)
		m.Forward(tape, testmodel.Pictures(tape, m.Info().Preprocess).Detach(), nn.Probe{Hook: trace})
		return trace.At(nn.Probs, m.Info().Layers-1).Data
	}
	for _, p := range []nn.Precision{nn.BF16, nn.Int8} {
		if diff := cmp.Diff(attention(nn.F32), attention(p), cmpopts.EquateApprox(0, 0.03)); diff != "" {
			t.Errorf("%v against f32:\n%s", p, diff)
		}
	}
}
