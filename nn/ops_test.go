package nn

import (
	"slices"
	"testing"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/pixels"
)

func TestOpGradients(t *testing.T) {
	var ps Params
	linear, norm := ps.Linear("linear", 70, 9), ps.Norm("norm", 9, 1e-6)
	mustLoad(t, &ps, LoadOptions{Precision: F32})
	all, first := Attention{Heads: 2, Precision: F32}, Attention{Heads: 2, Queries: 1, Precision: F32}
	patches := Patches{Size: 2, Mean: [3]float32{.1, .2, .3}, Std: [3]float32{.5, .7, .9}}
	painted := patches
	painted.ChannelsLast = true
	crop := pixels.Preprocess{Width: 4, Height: 4, ShortSide: 5, Filter: pixels.Bicubic}

	type in = []Tensor
	rows, qkv, img := []int{2, 7, 9}, []int{2, 5, 24}, []int{2, 4, 6, 3}
	for name, c := range map[string]struct {
		f      func(*Tape, in) Tensor
		shapes [][]int
	}{
		"Linear":         {func(t *Tape, x in) Tensor { return t.Linear(x[0], linear) }, [][]int{rows}},
		"LinearGELU":     {func(t *Tape, x in) Tensor { return t.LinearGELU(x[0], linear) }, [][]int{rows}},
		"LinearAdd":      {func(t *Tape, x in) Tensor { return t.LinearAdd(x[0], linear, x[1]) }, [][]int{rows, {2, 7, 70}}},
		"sum, then SiLU": {func(t *Tape, x in) Tensor { return t.LinearAdd(x[0], linear.Then(SiLU), x[1]) }, [][]int{rows, {2, 7, 70}}},
		"QuickGELU":      {func(t *Tape, x in) Tensor { return t.Activate(x[0], QuickGELU) }, [][]int{rows}},
		"TanhGELU":       {func(t *Tape, x in) Tensor { return t.Activate(x[0], TanhGELU) }, [][]int{rows}},
		"LayerNorm":      {func(t *Tape, x in) Tensor { return t.LayerNorm(x[0], norm) }, [][]int{rows}},
		"GELU":           {func(t *Tape, x in) Tensor { return t.GELU(x[0]) }, [][]int{rows}},
		"Softmax":        {func(t *Tape, x in) Tensor { return t.Softmax(x[0]) }, [][]int{rows}},
		"Scores":         {func(t *Tape, x in) Tensor { return t.Scores(x[0], all) }, [][]int{qkv}},
		"ScoresSoftmax":  {func(t *Tape, x in) Tensor { return t.ScoresSoftmax(x[0], all) }, [][]int{qkv}},
		"Mix":            {func(t *Tape, x in) Tensor { return t.Mix(x[0], x[1], all) }, [][]int{{2, 2, 5, 5}, qkv}},
		"Attend":         {func(t *Tape, x in) Tensor { return t.Attend(x[0], all) }, [][]int{qkv}},
		"one query":      {func(t *Tape, x in) Tensor { return t.Mix(t.ScoresSoftmax(x[0], first), x[0], first) }, [][]int{qkv}},
		"Add":            {func(t *Tape, x in) Tensor { return t.Add(x[0], x[1]) }, [][]int{rows, {1, 7, 9}}},
		"Add to itself":  {func(t *Tape, x in) Tensor { return t.Add(t.Add(x[0], x[0]), x[0]) }, [][]int{rows}},
		"Sub":            {func(t *Tape, x in) Tensor { return t.Sub(x[0], x[1]) }, [][]int{rows, rows}},
		"Mul":            {func(t *Tape, x in) Tensor { return t.Mul(x[0], x[1]) }, [][]int{rows, {9}}},
		"Div":            {func(t *Tape, x in) Tensor { return t.Div(x[0], t.Shift(x[1], 2)) }, [][]int{rows, rows}},
		"Log":            {func(t *Tape, x in) Tensor { return t.Log(t.Shift(x[0], 2)) }, [][]int{rows}},
		"Clamp":          {func(t *Tape, x in) Tensor { return t.Clamp(x[0], -.6, .6) }, [][]int{{12}}},
		"Sum":            {func(t *Tape, x in) Tensor { return t.Sum(x[0], -1) }, [][]int{rows}},
		"Mean":           {func(t *Tape, x in) Tensor { return t.Mean(x[0], 1) }, [][]int{rows}},
		"Distance":       {func(t *Tape, x in) Tensor { return t.Distance(x[0], x[1]) }, [][]int{{3, 9}, {1, 9}}},
		"Cosine":         {func(t *Tape, x in) Tensor { return t.Cosine(x[0], x[1]) }, [][]int{{3, 9}, {1, 9}}},
		"WeightedSum":    {func(t *Tape, x in) Tensor { return t.WeightedSum(x[0], x[1]) }, [][]int{{2, 7}, rows}},
		"Slice":          {func(t *Tape, x in) Tensor { return t.Slice(x[0], 1, 2, 5) }, [][]int{rows}},
		"Index":          {func(t *Tape, x in) Tensor { return t.Index(x[0], 2, 3) }, [][]int{{2, 3, 4}}},
		"Concat":         {func(t *Tape, x in) Tensor { return t.Concat(1, x[0], x[1], x[0]) }, [][]int{rows, {2, 1, 9}}},
		"Gather":         {func(t *Tape, x in) Tensor { return t.Gather(x[0], []int{3, 0, 3, 13}) }, [][]int{rows}},
		"Repeat":         {func(t *Tape, x in) Tensor { return t.Repeat(x[0], 3) }, [][]int{rows}},
		"CrossEntropy":   {func(t *Tape, x in) Tensor { return t.CrossEntropy(x[0], []int{4, 0}) }, [][]int{{2, 6}}},
		"Patchify":       {func(t *Tape, x in) Tensor { return t.Patchify(x[0], patches) }, [][]int{img}},
		"Unpatchify":     {func(t *Tape, x in) Tensor { return t.Unpatchify(x[0], painted, 4, 6) }, [][]int{{2, 6, 12}}},
		"Warp":           {func(t *Tape, x in) Tensor { return t.Warp(x[0], Affine{.9, .3, .2, -.3, .9, 0}) }, [][]int{img}},
		"Preprocess": {func(t *Tape, x in) Tensor {
			return t.Preprocess(t.Shift(t.Scale(x[0], .3), .5), crop)
		}, [][]int{{2, 7, 11, 3}}},
		"Custom": {func(t *Tape, x in) Tensor {
			y := t.Clone(t.Mul(x[0], x[0]))
			return t.Custom(y, func(grad []float32, into [][]float32) {
				for i, g := range grad {
					into[0][i] += 2 * x[0].Data[i] * g
				}
			}, x[0])
		}, [][]int{rows}},
	} {
		t.Run(name, func(t *testing.T) {
			var inputs []Tensor
			for i, shape := range c.shapes {
				inputs = append(inputs, randomTensor(uint64(i), shape...))
			}
			checkGradients(t, c.f, inputs...)
		})
	}
}

func TestWeightGradients(t *testing.T) {
	var ps Params
	norm, linear := ps.Norm("norm", 9, 1e-6), ps.Linear("linear", 70, 9)
	mustLoad(t, &ps, LoadOptions{Precision: F32, Trainable: true})
	f := func(tape *Tape) Tensor {
		return tape.LinearGELU(tape.LayerNorm(randomTensor(1, 2, 3, 9), norm), linear)
	}
	tape := NewTape(t.Context())
	tape.Train(ps.All())
	if err := tape.Backward(tape.Release(Mark{}, weighted(tape, f(tape)))); err != nil {
		t.Fatal(err)
	}
	for _, p := range ps.All() {
		checkSlopes(t, p.data, tape.Grad(tape.Param(p)).Data, func(tape *Tape) Tensor {
			linear.Weight.packed.SetRows(0, matrixOf(linear.Weight.data, 9), new(kernel.Scratch))
			return f(tape)
		})
	}
}

func TestScaleGradChangesOnlyTheGradient(t *testing.T) {
	tape := NewTape(t.Context())
	x := tape.Watch(FromSlice([]float32{1, 2}, 2))
	y := tape.ScaleGrad(x, .25)
	if err := tape.Backward(y); err != nil {
		t.Fatal(err)
	}
	wantClose(t, "value", x.Data, y.Data, 0)
	wantClose(t, "gradient", []float32{.25, .25}, tape.Grad(x).Data, 0)
}

func TestConfidentLogitsStillGiveAGradient(t *testing.T) {
	tape := NewTape(t.Context())
	logits := tape.Watch(FromSlice([]float32{40, 0}, 1, 2))
	if err := tape.Backward(tape.CrossEntropy(logits, []int{0})); err != nil {
		t.Fatal(err)
	}
	if g := tape.Grad(logits).Data; g[0] >= 0 || g[0] != -g[1] {
		t.Errorf("gradient = %v", g)
	}
}

func TestPatchesRoundTripInTheirOrder(t *testing.T) {
	tape := NewTape(t.Context())
	x := tape.Empty(1, 32, 48, 3)
	for i := range x.Data {
		x.Data[i] = float32(i)
	}
	for channelsLast, start := range map[bool][]float32{true: {48, 49, 50, 51}, false: {48, 51, 54, 57}} {
		p := Patches{Size: 16, Std: [3]float32{1, 1, 1}, ChannelsLast: channelsLast}
		patches := tape.Patchify(x, p)
		wantClose(t, "the second patch", start, patches.Data[768:772], 0)
		wantClose(t, "round trip", x.Data, tape.Unpatchify(patches, p, 32, 48).Data, 0)
	}
}

func TestPreprocessFollowsInput(t *testing.T) {
	tape := NewTape(t.Context())
	img := ImageOf(tape.Shift(tape.Scale(randomTensor(1, 1, 41, 67, 3), .5), .5), 0).Round()
	p := pixels.Preprocess{Width: 24, Height: 24, ShortSide: 27, Filter: pixels.Bicubic}
	got := tape.Preprocess(FromSlice(pixels.FromImage(img).Pix, 1, 41, 67, 3), p)
	wantClose(t, "pixels", tape.Input(img, p).Data, got.Data, 1.2/255) // two roundings
}

func TestReducedPrecisionStaysNearFloat32(t *testing.T) {
	x := randomTensor(1, 13, 96)
	run := func(p Precision) (y, grad []float32) {
		var ps Params
		linear := ps.Linear("linear", 70, 96)
		mustLoad(t, &ps, LoadOptions{Precision: p})
		tape := NewTape(t.Context())
		watched := tape.Watch(x)
		out := tape.Linear(watched, linear)
		if err := tape.Backward(weighted(tape, out)); err != nil {
			t.Fatal(err)
		}
		return out.Data, tape.Grad(watched).Data
	}
	wantY, wantGrad := run(F32)
	for _, p := range []Precision{BF16, Int8} {
		y, grad := run(p)
		wantClose(t, p.String()+" output", wantY, y, .04)
		wantClose(t, p.String()+" gradient", wantGrad, grad, .04)
		if slices.Equal(y, wantY) {
			t.Errorf("%v rounded nothing", p)
		}
	}
}
