package detect_test

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/vitshield/vitshield/defence"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/vit"
)

// pushover is the worst model that a guard could have: any trace of red that it sees makes it sure of class 1. Otherwise
// class 0 leads by the image's level of blue.
type pushover struct {
	input  pixels.Preprocess
	drops  bool
	passes *atomic.Int32
}

func (m pushover) Info() nn.Info {
	tokens := nn.Tokens{Grid: image.Pt(m.input.Width/4, m.input.Height/4), PatchSize: 4, CanDrop: m.drops}
	return nn.Info{ID: "pushover", Classes: []string{"blue", "red"}, Preprocess: m.input, Tokens: tokens}
}

func (m pushover) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	m.passes.Add(1)
	seen := p.Drop(t, t.Patchify(x, nn.Patches{Size: 4, Std: [3]float32{1, 1, 1}, ChannelsLast: true}), 0)
	logits := t.Zeros(seen.Dim(0), 2)
	for i := range seen.Dim(0) {
		row := logits.Item(i)
		for rgb := range slices.Chunk(seen.Item(i), 3) {
			if rgb[0] > rgb[1] {
				row[1] = 100
			}
			row[0] = max(row[0], rgb[2]-rgb[1])
		}
	}
	return logits
}

var smallPatch = detect.Patch{Size: 5, Masks: 2, Split: 2}

func newPushover(drops bool) pushover {
	return pushover{pixels.Preprocess{Width: 24, Height: 20}, drops, new(atomic.Int32)}
}

func allBlue(size image.Point, level uint8) *image.RGBA {
	img := image.NewRGBA(image.Rectangle{Max: size})
	return withPatch(img, img.Rect, color.RGBA{0, 0, level, 255})
}

func withPatch(img *image.RGBA, r image.Rectangle, c color.RGBA) *image.RGBA {
	patched := &image.RGBA{Pix: slices.Clone(img.Pix), Stride: img.Stride, Rect: img.Rect}
	draw.Draw(patched, r, image.NewUniform(c), image.Point{}, draw.Src)
	return patched
}

// everyPlace lists the squares of a side that lie in an image.
func everyPlace(img *image.RGBA, side int) (places []image.Rectangle) {
	for y := range img.Rect.Dy() - side + 1 {
		for x := range img.Rect.Dx() - side + 1 {
			places = append(places, image.Rect(x, y, x+side, y+side))
		}
	}
	return places
}

// pushoverGuard is calibrated on images whose masks dissent by the levels 10, 20 and so on to 190.
func pushoverGuard(t *testing.T, m nn.Model, p detect.Patch, o detect.Options) *detect.Guard {
	input := m.Info().Preprocess
	var clean []image.Image
	for i := range 19 {
		level := uint8(10 + 10*i)
		img := allBlue(image.Pt(input.Width, input.Height), level)
		clean = append(clean, withPatch(img, image.Rect(1, 1, 2, 2), color.RGBA{255, 0, level, 255}))
	}
	models := detect.Models{Classifier: m}
	cal := must(detect.Preset{Name: "patch", Method: p}.Calibrate(t.Context(), models, stream(clean), seeded))
	return must(cal.Guard(models, o))
}

// redsThrough counts the places at which a red square passes with the wrong label.
func redsThrough(t *testing.T, g *detect.Guard, img *image.RGBA, side int) (through int) {
	for _, place := range everyPlace(img, side) {
		v := must(g.Check(t.Context(), withPatch(img, place, color.RGBA{255, 0, img.Pix[2], 255})))
		if v.Passed() && v.Label == 1 {
			through++
		}
	}
	return through
}

func TestNoPatchPassesAndALargerOneDoes(t *testing.T) {
	for _, drops := range []bool{true, false} {
		for _, p := range []detect.Patch{{Size: 1, Masks: 3, Split: 1}, smallPatch, {Size: 9, Masks: 2, Split: 3}} {
			t.Run(fmt.Sprint(drops, p), func(t *testing.T) {
				g := pushoverGuard(t, newPushover(drops), p, detect.Options{FPR: testRate})
				img := allBlue(image.Pt(24, 20), 250)
				want := detect.Guarantee{Label: 0, Holds: true, Size: p.Size, FileSize: p.Size}
				if got := must(g.Guarantee(t.Context(), img)); got != want {
					t.Fatalf("got %+v", got)
				}
				if n := redsThrough(t, g, img, p.Size); n > 0 {
					t.Errorf("the patch passed in %d places", n)
				}
				if redsThrough(t, g, img, p.Size+1) == 0 {
					t.Error("a larger patch never passed, so the test can't fail")
				}
			})
		}
	}
}

// The levels lie on, just under and just over the calibration's scores.
func TestTheGuaranteeHoldsExactlyWhenTheGuardFlags(t *testing.T) {
	for rate, threshold := range map[float64]uint8{0.05: 190, 0.1: 180, 0.149: 180, 0.15: 170} {
		g := pushoverGuard(t, newPushover(true), smallPatch, detect.Options{FPR: rate})
		for level := threshold - 1; level <= threshold+1; level++ {
			img := allBlue(image.Pt(24, 20), level)
			holds := must(g.Guarantee(t.Context(), img)).Holds
			v := must(g.Check(t.Context(), withPatch(img, image.Rect(9, 9, 14, 14), color.RGBA{255, 0, level, 255})))
			if holds != v.Flagged || holds != (level > threshold) {
				t.Errorf("rate %g, level %d: the guarantee is %v, and the flag %v", rate, level, holds, v.Flagged)
			}
		}
	}
}

func TestTheSizeInAFileAllowsForTheResize(t *testing.T) {
	for _, filter := range []pixels.Filter{pixels.Nearest, pixels.Bilinear} {
		m := newPushover(false)
		m.input = pixels.Preprocess{Width: 20, Height: 4, Filter: filter}
		g := pushoverGuard(t, m, detect.Patch{Size: 6, Masks: 3, Split: 5}, detect.Options{FPR: testRate})
		for _, size := range []image.Point{{16, 8}, {33, 11}} {
			img := allBlue(size, 250)
			side := must(g.Guarantee(t.Context(), img)).FileSize
			if side < 2 || redsThrough(t, g, img, side) > 0 || redsThrough(t, g, img, side+1) == 0 {
				t.Errorf("%v, a file of %v: %d pixels is not the largest safe side", filter, size, side)
			}
		}
	}
}

// fineViT is the tiny classifier with 64 patches.
func fineViT(t *testing.T, p nn.Precision) nn.Model {
	config := testmodel.ViTConfig()
	config.PatchSize, config.Layers = 4, 1
	return must(vit.New(t.Context(), config, nn.Init(1, nn.FanIn), nn.LoadOptions{Precision: p}))
}

func TestNoPatchTakesAViTBelowItsFloor(t *testing.T) {
	const side = 9
	for _, precision := range []nn.Precision{nn.F32, nn.Int8} {
		m := detect.Models{Classifier: fineViT(t, precision)}
		preset := detect.Preset{Name: "patch", Method: detect.Patch{Size: side, Masks: 2, Split: 2}}
		cal := must(preset.Calibrate(t.Context(), m, stream(testmodel.Images(19, 1)), seeded))
		g, tape := must(cal.Guard(m, detect.Options{FPR: 0.7})), nn.NewTape(t.Context())
		changed := 0
		for _, original := range testmodel.Images(100, 2) {
			img := must(m.Classifier.Info().Preprocess.Apply(original)).Round()
			promise := must(g.Guarantee(t.Context(), img))
			floor := must(g.Config().Floor(g.Config().Evidence(tape, tape.Input(img, m.Classifier.Info().Preprocess))))
			if floor == 0 { // it promises nothing
				continue
			}
			for i, place := range everyPlace(img, side) {
				fill := color.RGBA{uint8(i & 1 * 255), uint8(i >> 1 & 1 * 255), uint8(i >> 2 & 1 * 255), 255}
				v := must(g.Check(t.Context(), withPatch(img, place, fill)))
				if v.Label == promise.Label {
					continue
				}
				changed++
				if float32(v.Scores["masks"]) < floor || promise.Holds && v.Passed() {
					t.Fatalf("%v, at %v: %+v, under a floor of %g", precision, place, v, floor)
				}
			}
			if changed >= 20 {
				break
			}
		}
		if changed < 20 {
			t.Errorf("%v: only %d patches changed a label", precision, changed)
		}
	}
}

// JPEG carries a patch to the edges of its blocks, so the masks must come before it.
func TestMasksGoInFrontOfADefence(t *testing.T) {
	m := must(defence.JPEG(fineViT(t, nn.F32), 50))
	c := must(smallPatch.Build(detect.Models{Classifier: m}))
	if got, want := fmt.Sprint(c.Detectors[0]), "patches of 5 pixels, 4 masks of 18×18 with 4 of 11×11 in each, grey, zoom 0.93"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPatchIsUndoneAndShownAtNoFurtherPass(t *testing.T) {
	m := newPushover(true)
	g := pushoverGuard(t, m, smallPatch, detect.Options{FPR: testRate})
	patched := withPatch(allBlue(image.Pt(24, 20), 250), image.Rect(19, 15, 24, 20), color.RGBA{255, 0, 0, 255})
	m.passes.Store(0)
	x := must(g.Explain(t.Context(), patched, nil))
	if v := x.Verdict; !v.Flagged || v.Label != 1 || v.Recovered.Label != 0 || m.passes.Load() != 4 {
		t.Errorf("%+v after %d passes, for the image, the large masks, a zoomed one and the small ones", v, m.passes.Load())
	}
	if len(x.Views) != 2 || x.Views[1].Label != 0 || x.Views[1].Image.Pix[24*20*3-1] != 0.5 {
		t.Errorf("the second view doesn't hide the patch: %+v", x.Views)
	}
}

// A patch can leave a blocked label in place, and only lower its probability.
func TestUnderMasksABlockedLabelBlocks(t *testing.T) {
	policy := detect.Policy{Block: []string{"blue"}, At: 0.9}
	g := pushoverGuard(t, newPushover(true), smallPatch, detect.Options{FPR: testRate, Policy: policy})
	v := must(g.Check(t.Context(), allBlue(image.Pt(24, 20), 250)))
	if v.Confidence > policy.At || v.Reason != detect.ReasonClass {
		t.Errorf("got %+v", v)
	}
}

func TestBadPatchSettingsAreRefused(t *testing.T) {
	for cause, p := range map[string]detect.Patch{
		"smaller patch size": detect.DefaultPatch(), "size is 0": {Masks: 3}, "2 or more": {Size: 4, Masks: 1},
	} {
		_, err := p.Build(tinyModels())
		wantError(t, err, cause)
	}
	_, err := tinyGuard(t, "regrid").Guarantee(t.Context(), flat(0))
	if !errors.Is(err, detect.ErrNoGuarantee) {
		t.Errorf("another preset's guarantee: %v", err)
	}
	promise, err := tinyGuard(t, "patch").Guarantee(t.Context(), nil)
	if err == nil || promise.Holds {
		t.Errorf("no image: %+v, %v", promise, err)
	}
}

func TestTheDissentHasItsOwnGradient(t *testing.T) {
	plain := fineViT(t, nn.F32)
	for _, m := range []nn.Model{plain, nn.WithHook(plain, nn.HookFunc(0, nil))} { // dropped, and grey
		c, tape := must(smallPatch.Build(detect.Models{Classifier: m})), nn.NewTape(t.Context())
		score := func(x nn.Tensor) nn.Tensor { return c.Detectors[0].Score(c.Evidence(tape, x)) }
		x := tape.Watch(tape.Input(testmodel.Images(1, 3)[0], m.Info().Preprocess))
		if err := tape.Backward(score(x)); err != nil {
			t.Fatal(err)
		}
		step := tape.Scale(tape.Grad(x), 2e-4)
		want := 2 * tape.Dot(step.Reshape(len(step.Data)), tape.Grad(x).Reshape(len(step.Data))).Data[0]
		got := score(tape.Add(x.Detach(), step)).Data[0] - score(tape.Sub(x.Detach(), step)).Data[0]
		if !(want > 0 && got > 0.95*want && got < 1.05*want) {
			t.Errorf("%v: a step moved the score by %g, and the gradient says %g", c.Detectors[0], got, want)
		}
	}
}

func TestAnAnimationIsGuaranteedOnlyIfEveryFrameIs(t *testing.T) {
	g := pushoverGuard(t, newPushover(true), smallPatch, detect.Options{FPR: testRate})
	for second, want := range map[uint8]bool{240: true, 100: false} {
		film := gif.GIF{Delay: []int{10, 10}}
		for _, level := range []uint8{250, second} {
			film.Image = append(film.Image, image.NewPaletted(image.Rect(0, 0, 24, 20), color.Palette{color.RGBA{0, 0, level, 255}}))
		}
		var file bytes.Buffer
		must(0, gif.EncodeAll(&file, &film))
		if got := must(g.Guarantee(t.Context(), must(pixels.Decode(&file)))); got.Holds != want {
			t.Errorf("with a second frame at level %d: %+v", second, got)
		}
	}
}
