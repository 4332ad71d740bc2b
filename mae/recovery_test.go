package mae_test

import (
	"context"
	"fmt"
	"image"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vit"
)

// ramp returns an image whose values are all distinct, from exactly 0 to exactly 1.
func ramp(size image.Point) nn.Tensor {
	data := make([]float32, size.X*size.Y*3)
	for i := range data {
		data[i] = float32(i*7919%len(data)) / float32(len(data)-1)
	}
	return nn.FromSlice(data, 1, size.Y, size.X, 3)
}

func seeded(t *testing.T) *nn.Tape {
	tape := nn.NewTape(t.Context())
	tape.Seed(nn.Seed{1})
	return tape
}

// eachValue visits an image's values with their patch, on a grid of the given size, and their place as (row, column, channel) in it.
func eachValue(x nn.Tensor, grid image.Point, visit func(i, patch, place int)) {
	height, width := x.Dim(1)/grid.Y, x.Dim(2)/grid.X
	for i := range x.Item(0) {
		row, column := i/3/x.Dim(2), i/3%x.Dim(2)
		visit(i, row/height*grid.X+column/width, (row%height*width+column%width)*3+i%3)
	}
}

// repainted lists the patches in which a view differs from the image.
func repainted(x nn.Tensor, view []float32, grid image.Point) (patches []int) {
	eachValue(x, grid, func(i, patch, _ int) {
		if view[i] != x.Data[i] {
			patches = append(patches, patch)
		}
	})
	return slices.Compact(sorted(patches))
}

func sorted(values []int) []int { return slices.Sorted(slices.Values(values)) }

func TestRestorePastesEachPrediction(t *testing.T) {
	c := testmodel.MAEConfig()
	c.Preprocess.Width = 48
	m, err := mae.New(t.Context(), c, mae.Init(c, 1), nn.LoadOptions{Precision: nn.F32})
	if err != nil {
		t.Fatal(err)
	}
	x, patches := ramp(m.Size()), m.Patches()
	for _, r := range []mae.Recovery{{Ratio: 0.5}, {Ratio: 0.3}, {Ratio: 0.5, Full: true}, {Ratio: 0.75, Full: true}} {
		r.Model, r.Masks = m, 3
		views, tape := r.Restore(seeded(t), x), seeded(t)
		k := m.RandomMasks(tape, r.Masks, r.Ratio)
		for view := range r.Masks {
			want := slices.Clone(x.Data)
			paint := func(order []int, hidden int) {
				predicted := m.Predict(tape, x, mae.Masks{Order: order, Hidden: hidden}).Reshape(hidden, 192)
				eachValue(x, image.Pt(6, 4), func(i, patch, place int) {
					if at := slices.Index(order[:hidden], patch); at >= 0 {
						want[i] = min(max(predicted.Item(at)[place]*c.Std[i%3]+c.Mean[i%3], 0), 1)
					}
				})
			}
			order := k.Order[view*patches:][:patches]
			if paint(order, k.Hidden); r.Full {
				paint(slices.Concat(order[k.Hidden:], order[:k.Hidden]), patches-k.Hidden)
			}
			if !cmp.Equal(want, views.Item(view), cmpopts.EquateApprox(0, 1e-5)) {
				t.Errorf("ratio %g, full %v: view %d is wrong", r.Ratio, r.Full, view)
			}
		}
	}
}

func TestVisibleRegionsAreUntouchedAtAnySize(t *testing.T) {
	r := mae.Recovery{Model: testmodel.NewMAE(), Ratio: 0.5, Masks: 2}
	k := r.Model.RandomMasks(seeded(t), r.Masks, r.Ratio)
	for _, size := range []image.Point{{32, 32}, {48, 20}, {16, 64}} {
		tape := seeded(t)
		x := tape.Watch(ramp(size))
		views := r.Restore(tape, x)
		if !slices.Equal(views.Shape(), []int{2, size.Y, size.X, 3}) || slices.Min(views.Data) < 0 || slices.Max(views.Data) > 1 {
			t.Fatalf("%v: shape %v, values from %g to %g", size, views.Shape(), slices.Min(views.Data), slices.Max(views.Data))
		}
		for view := range r.Masks {
			if diff := cmp.Diff(sorted(k.Order[view*16:][:8]), repainted(x, views.Item(view), image.Pt(4, 4))); diff != "" {
				t.Errorf("%v: repainted patches (-want +got):\n%s", size, diff)
			}
		}
	}
}

func TestHiddenPixelsDontLeak(t *testing.T) {
	r := mae.Recovery{Model: testmodel.NewMAE(), Ratio: 0.5, Masks: 1}
	x, hidden := ramp(r.Model.Size()), r.Model.RandomMasks(seeded(t), 1, r.Ratio).Order[0]
	want := r.Restore(seeded(t), x)
	eachValue(x, image.Pt(4, 4), func(i, patch, _ int) {
		if patch == hidden {
			x.Data[i] = 1
		}
	})
	if !slices.Equal(want.Data, r.Restore(seeded(t), x).Data) {
		t.Error("brightening a hidden patch changed the view")
	}
}

func TestGradientMatchesDifferencesEvenAtBlackAndWhite(t *testing.T) {
	for _, size := range []image.Point{{32, 32}, {24, 40}} {
		for _, full := range []bool{false, true} {
			r, tape := mae.Recovery{Model: testmodel.NewMAE(), Ratio: 0.5, Masks: 2, Full: full}, seeded(t)
			x := ramp(size)
			for i, v := range x.Data {
				x.Data[i] = float32(math.Round(float64(v)))
			}
			watched := tape.Watch(x)
			grad := testmodel.Gradient(t, tape, r.Restore(tape, watched), watched)
			// A step along the gradient changes the weighted sum by the gradient's squared length.
			const step = 1e-3
			at := func(by float32) (sum float64) {
				for i, v := range r.Restore(seeded(t), tape.Add(x, tape.Scale(grad, by))).Data {
					sum += float64(v) * math.Cos(float64(i))
				}
				return sum
			}
			flat := grad.Reshape(len(grad.Data))
			got, want := float64(tape.Dot(flat, flat).Data[0]), (at(step)-at(-step))/(2*step)
			passed := len(slices.DeleteFunc(slices.Clone(grad.Data), func(g float32) bool { return g == 0 }))
			if !(math.Abs(got-want) < 0.02*want) || passed < len(x.Data)/2 {
				t.Errorf("%v, full %v: slope %g, but differences give %g; %d values have a gradient", size, full, got, want, passed)
			}
		}
	}
}

func TestMasksAreSecretUnlessSeeded(t *testing.T) {
	r, x := mae.Recovery{Model: testmodel.NewMAE(), Ratio: 0.5, Masks: 4}, ramp(image.Pt(32, 32))
	if slices.Equal(r.Restore(nn.NewTape(t.Context()), x).Data, r.Restore(nn.NewTape(t.Context()), x).Data) {
		t.Error("two unseeded tapes drew the same masks")
	}
	all := r.Restore(seeded(t), x)
	r.Masks = 1
	if !cmp.Equal(all.Item(0), r.Restore(seeded(t), x).Data, cmpopts.EquateApprox(0, 1e-6)) || slices.Equal(all.Item(0), all.Item(1)) {
		t.Error("a seeded view depends on its batch, or two views are the same")
	}
}

func TestSaliencyChoosesThePatches(t *testing.T) {
	dino, tape, x := testmodel.NewViT(), seeded(t), ramp(image.Pt(32, 32))
	trace := tape.Trace(nn.Probs)
	dino.Forward(tape, x, nn.Probe{Hook: trace})
	attention := tape.Mean(trace.At(nn.Probs, 2), 1).Data[1:17]
	ranked := slices.Sorted(slices.Values(attention))
	for masking, want := range map[mae.Masking][]float32{mae.Salient: ranked[12:], mae.NonSalient: ranked[:4]} {
		views := mae.Recovery{Model: testmodel.NewMAE(), Ratio: 0.25, Masks: 2, Masking: masking, Saliency: dino}.Restore(tape, x)
		var got []float32
		for _, patch := range repainted(x, views.Item(1), image.Pt(4, 4)) {
			got = append(got, attention[patch])
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%v hid patches with the attention %v, want %v", masking, got, want)
		}
	}
}

func TestWarmRestoreAllocatesNothing(t *testing.T) {
	m, dino := testmodel.NewMAE(), testmodel.Load(t, vit.Load, testmodel.Fixture("deit-distilled"), nn.F32)
	for i, r := range []mae.Recovery{{Ratio: 0.5}, {Ratio: 0.3, Full: true}, {Ratio: 0.5, Masking: mae.Salient, Saliency: dino}} {
		r.Model, r.Masks = m, 2
		tape, x := nn.NewTape(t.Context()), ramp(image.Pt(32+8*i, 32))
		restore := func() {
			tape.Reset(t.Context())
			r.Restore(tape, x)
		}
		for range 4 {
			restore()
		}
		if n := testmodel.Allocations(restore); n != 0 || tape.Err() != nil {
			t.Errorf("recovery %d: %g allocations, error %v", i, n, tape.Err())
		}
	}
}

func TestBadRecoveriesFailTheTape(t *testing.T) {
	m := testmodel.NewMAE()
	for _, r := range []mae.Recovery{
		{Ratio: 0.5, Masks: 1},
		{Model: m, Ratio: 0.5},
		{Model: m, Ratio: 0.5, Masks: 1 << 30},
		{Model: m, Masks: 1},
		{Model: m, Ratio: 0.99, Masks: 1},
		{Model: m, Ratio: math.NaN(), Masks: 1},
		{Model: m, Ratio: 0.5, Masks: 1, Masking: mae.Salient},
		{Model: m, Ratio: 0.5, Masks: 1, Masking: 7},
	} {
		tape := seeded(t)
		if r.Restore(tape, ramp(m.Size())); r.Validate() == nil || tape.Err() == nil {
			t.Errorf("%+v passed", r)
		}
	}
	tape := seeded(t)
	if (mae.Recovery{Model: m, Ratio: 0.5, Masks: 1}).Restore(tape, tape.Zeros(2, 32, 32, 3)); tape.Err() == nil {
		t.Error("a batch of two passed")
	}
}

func TestMaskingNames(t *testing.T) {
	var k mae.Masking
	text, _ := mae.NonSalient.MarshalText()
	if err := k.UnmarshalText(text); err != nil || k != mae.NonSalient || k.UnmarshalText([]byte("blue")) == nil {
		t.Errorf("%s came back as %v, error %v", text, k, err)
	}
}

func Example() {
	model, img := testmodel.NewMAE(), testmodel.Images(1, 1)[0] // or mae.Load and pixels.Open
	tape := nn.NewTape(context.Background())

	recovery := mae.Recovery{Model: model, Ratio: 0.5, Masks: 2}
	views := recovery.Restore(tape, tape.Input(img, model.Config().Preprocess))
	fmt.Println(views.Shape(), tape.Err())
	// Output: [2 32 32 3] <nil>
}
