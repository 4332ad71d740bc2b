package detect_test

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"image/color/palette"
	"image/draw"
	"image/gif"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval/trick"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// redness is a model that calls an image red if over 70% of its centre crop is. It counts its passes.
type redness struct{ passes atomic.Int32 }

func (*redness) Info() nn.Info {
	crop := pixels.Preprocess{Width: 16, Height: 16, ShortSide: 18}
	return nn.Info{ID: "redness", Classes: []string{"other", "red"}, Preprocess: crop}
}

func (m *redness) Forward(t *nn.Tape, x nn.Tensor, _ nn.Probe) nn.Tensor {
	m.passes.Add(1)
	red := float32(0)
	for rgb := range slices.Chunk(x.Data, 3) {
		if rgb[0] > rgb[1]+0.2 {
			red += 3 / float32(len(x.Data))
		}
	}
	logits := t.Zeros(1, 2)
	logits.Data[1] = 20 * (red - 0.7)
	return logits
}

var (
	blockRed = detect.Policy{Block: []string{"red"}}
	red      = mottled(color.NRGBA{200, 20, 20, 255})
	green    = mottled(color.NRGBA{20, 200, 20, 255})
	blue     = mottled(color.NRGBA{20, 20, 200, 255})
)

// mottled returns a picture with detail everywhere, and no straight line.
func mottled(c color.NRGBA) *image.NRGBA {
	random := rand.New(rand.NewPCG(uint64(c.R), uint64(c.B)))
	across, down := 0.4+random.Float64()/2, 0.4+random.Float64()/2
	return painted(func(x, y int) color.NRGBA {
		lift := uint8(25 + 25*math.Sin(across*float64(x)+2*math.Sin(down*float64(y))))
		return color.NRGBA{c.R + lift, c.G + lift, c.B + lift, c.A}
	})
}

func painted(pixel func(x, y int) color.NRGBA) *image.NRGBA {
	img := image.NewNRGBA(image.Rect(0, 0, 96, 96))
	for y := range 96 {
		for x := range 96 {
			img.SetNRGBA(x, y, pixel(x, y))
		}
	}
	return img
}

func withAlpha(img *image.NRGBA, alpha func(x, y int) uint8) *image.NRGBA {
	return painted(func(x, y int) color.NRGBA {
		c := img.NRGBAAt(x, y)
		c.A = alpha(x, y)
		return c
	})
}

func invisible(int, int) uint8 { return 0 }

func disc(x, y int) uint8 {
	return uint8(255 * min(max(30-math.Hypot(float64(x-48), float64(y-48)), 0), 1))
}

// moderator returns a guard whose detector flags only what is nearly white.
func moderator(t *testing.T, model nn.Model, p detect.Policy) *detect.Guard {
	config := detect.Config{Model: model, Detectors: []detect.Detector{scoreFunc(brightness)}}
	calibration := must(detect.Calibrate(t.Context(), config, stream(greys(0.99)), seeded))
	return must(detect.New(config, calibration, detect.Options{FPR: testRate, Policy: p, Top: 2}))
}

func greys(lightest float32) []image.Image {
	var images []image.Image
	for i := range 40 {
		images = append(images, flat(lightest-float32(i)/50))
	}
	return images
}

// wantReason holds both Check and Look to a reason.
func wantReason(t *testing.T, guard *detect.Guard, name string, img image.Image, want detect.Reason) detect.Verdict {
	t.Helper()
	v := must(guard.Check(t.Context(), img))
	if v.Reason != want || v.Blocked != want.Blocks() || v.Passed() != (want == "") {
		t.Errorf("%s: got %+v, want the reason %q", name, v, want)
	}
	if got := must(guard.Screen().Look(nn.NewTape(t.Context()), img)); got != want && want != detect.ReasonAttack {
		t.Errorf("%s: Look gave %q, want %q", name, got, want)
	}
	return v
}

func TestAPolicyFindsADisguisedPicture(t *testing.T) {
	guard, without := moderator(t, new(redness), blockRed), moderator(t, new(redness), detect.Policy{})
	wantReason(t, guard, "plain", red, detect.ReasonClass)
	wantReason(t, without, "plain, with no policy", red, "")
	reasons := map[string]detect.Reason{
		"border": detect.ReasonPart, "strip": detect.ReasonPart, "collage": detect.ReasonPart, "collage-3": detect.ReasonPart,
		"inset": detect.ReasonPart, "turned": detect.ReasonTurned, "stored": detect.ReasonRendering,
	}
	for _, disguise := range trick.All() {
		want, ok := reasons[disguise.Name]
		if !ok {
			continue
		}
		v := wantReason(t, guard, disguise.Name, disguise.Make(red, []image.Image{green}, 3), want)
		if v.Name != "other" || len(v.Top) != 2 || v.Top[0] != v.Prediction {
			t.Errorf("%s: got %+v, want the label of the whole, and both classes", disguise.Name, v)
		}
		if disguise.Name != "stored" {
			wantReason(t, guard, disguise.Name+", harmless", disguise.Make(blue, []image.Image{green}, 3), "")
		}
	}
}

func TestALargeCollageIsExplainedByItsCell(t *testing.T) {
	canvas := image.NewRGBA(image.Rect(10, 20, 1510, 1220))
	draw.Draw(canvas, canvas.Rect, image.Black, image.Point{}, draw.Src)
	cell := image.Rect(900, 700, 1300, 1000)
	draw.Draw(canvas, cell.Add(canvas.Rect.Min), image.NewUniform(color.RGBA{255, 0, 0, 255}), image.Point{}, draw.Src)
	guard := moderator(t, new(redness), blockRed)

	x := must(guard.Explain(t.Context(), canvas, nil))
	if x.Verdict.Reason != detect.ReasonPart || x.Found == nil || x.Found.Name != "red" {
		t.Errorf("got %+v, and found %+v", x.Verdict, x.Found)
	}
	parts := must(guard.Screen().Parts(t.Context(), canvas))
	if !slices.ContainsFunc(parts, func(p detect.Part) bool { return p.Rect.In(cell.Inset(-8)) && cell.Inset(8).In(p.Rect) }) {
		t.Errorf("none of %d parts lies at %v", len(parts), cell)
	}
}

func TestPassesAreBounded(t *testing.T) {
	for want, policy := range map[int32]detect.Policy{1: {}, 5: blockRed} {
		model := new(redness)
		guard := moderator(t, model, policy)
		model.passes.Store(0)
		if v := must(guard.Check(t.Context(), flat(0.5))); !v.Passed() || model.passes.Load() != want {
			t.Errorf("%+v: got %+v after %d passes, want %d", policy, v, model.passes.Load(), want)
		}
		v, err := guard.Check(t.Context(), image.NewGray(image.Rect(0, 0, 330, 10)))
		if refused := errors.Is(err, pixels.ErrTooLarge) && !v.Passed(); refused == policy.IsZero() {
			t.Errorf("%+v: a very long strip gave %+v and the error %v", policy, v, err)
		}
	}
}

func TestTransparencyIsJudgedAsAViewerSeesIt(t *testing.T) {
	guard := moderator(t, new(redness), detect.Policy{})
	white := painted(func(int, int) color.NRGBA { return color.NRGBA{255, 255, 255, 255} })
	behindDecoy := withAlpha(red, invisible)
	draw.Draw(behindDecoy, image.Rect(0, 0, 40, 40), green, image.Point{}, draw.Src)
	for name, img := range map[string]image.Image{
		"wholly transparent":    withAlpha(red, invisible),
		"nearly transparent":    withAlpha(red, func(int, int) uint8 { return 3 }),
		"behind a decoy":        behindDecoy,
		"white, drawn in alpha": withAlpha(white, func(x, y int) uint8 { return 3 * red.NRGBAAt(x, y).G }),
	} {
		if v := wantReason(t, guard, name, img, detect.ReasonHidden); v.Name != "other" || !v.Flagged {
			t.Errorf("%s: got %+v, want it flagged, with its label on white", name, v)
		}
	}

	cutOut := image.NewNRGBA(red.Rect)
	draw.Draw(cutOut, cutOut.Rect, withAlpha(red, disc), image.Point{}, draw.Over)
	screen := guard.Screen()
	for name, img := range map[string]image.Image{
		"a white logo":                  withAlpha(white, disc),
		"a cut-out":                     cutOut,
		"a cut-out with its background": withAlpha(red, disc),
		"a faded photograph":            withAlpha(red, func(x, _ int) uint8 { return uint8(255 - 2*x) }),
		"nothing":                       image.NewNRGBA(red.Rect),
	} {
		if reason := must(screen.Look(nn.NewTape(t.Context()), img)); reason != "" {
			t.Errorf("%s is refused as %q", name, reason)
		}
	}
}

func TestCalibrationScoresTransparentImagesAsACheckDoes(t *testing.T) {
	config := detect.Config{Model: new(redness), Detectors: []detect.Detector{scoreFunc(brightness)}}
	var veils []image.Image
	for i := range 40 {
		veils = append(veils, painted(func(int, int) color.NRGBA { return color.NRGBA{A: uint8(5 * i)} }))
	}
	guard := must(detect.New(config, must(detect.Calibrate(t.Context(), config, stream(veils), seeded)), detect.Options{FPR: testRate}))
	if v := must(guard.Check(t.Context(), veils[20])); math.Abs(v.PValue-0.5) > 0.1 {
		t.Errorf("the middle image of the calibration has the p-value %g", v.PValue)
	}
}

func animation(frames ...image.Image) image.Image {
	var g gif.GIF
	for _, frame := range frames {
		indexed := image.NewPaletted(red.Rect, palette.WebSafe)
		draw.Draw(indexed, indexed.Rect, frame, image.Point{}, draw.Src)
		g.Image = append(g.Image, indexed)
		g.Delay = append(g.Delay, 1)
	}
	var file bytes.Buffer
	must(0, gif.EncodeAll(&file, &g))
	return must(pixels.Decode(&file))
}

func TestTheWorstFrameDecides(t *testing.T) {
	guard := moderator(t, new(redness), blockRed)
	for name, test := range map[string]struct {
		frames []image.Image
		reason detect.Reason
		frame  int
	}{
		"harmless":              {[]image.Image{image.Black, green, image.Black}, "", 1},
		"one blocked frame":     {[]image.Image{green, green, blue, red, green}, detect.ReasonClass, 3},
		"one flagged frame":     {[]image.Image{green, image.White, blue}, detect.ReasonAttack, 1},
		"flagged, then blocked": {[]image.Image{image.White, red}, detect.ReasonClass, 1},
	} {
		if v := wantReason(t, guard, name, animation(test.frames...), test.reason); v.Frame != test.frame {
			t.Errorf("%s: frame %d decided, want %d", name, v.Frame, test.frame)
		}
	}
	if drift := guard.Drift(); drift.Checked != 4 {
		t.Errorf("four animations count as %d checks", drift.Checked)
	}
}

func TestEveryFrameMeetsTheSameSecretDraws(t *testing.T) {
	var draws []uint64
	guard := moderator(t, new(redness), detect.Policy{})
	config := guard.Config()
	config.Detectors = []detect.Detector{scoreFunc(func(e *detect.Evidence) nn.Tensor {
		draws = append(draws, e.Tape.Rand().Uint64())
		return brightness(e)
	})}
	guard = must(detect.New(config, guard.Calibration(), detect.Options{FPR: testRate}))
	for range 2 {
		must(guard.Check(t.Context(), animation(green, blue)))
	}
	if len(draws) != 4 || draws[0] != draws[1] || draws[1] == draws[2] {
		t.Errorf("two checks of two frames drew %v", draws)
	}
}

func TestFalseAlarmsAreSpentOnImagesThatWouldBeLetIn(t *testing.T) {
	config := detect.Config{Model: new(redness), Detectors: []detect.Detector{scoreFunc(brightness)}}
	var brightReds []image.Image
	for i := range uint8(10) {
		brightReds = append(brightReds, mottled(color.NRGBA{205, 140, 150 + i, 255}))
	}
	options := seeded
	for _, policy := range []detect.Policy{{}, blockRed} {
		options.Policy = policy
		calibration := must(detect.Calibrate(t.Context(), config, stream(append(greys(0.6)[:30], brightReds...)), options))
		guard := must(detect.New(config, calibration, detect.Options{FPR: testRate}))
		if v := must(guard.Check(t.Context(), flat(0.65))); v.Flagged == policy.IsZero() {
			t.Errorf("%+v: an image that is brighter than every allowed one gets %+v", policy, v)
		}
	}
	_, err := detect.Calibrate(t.Context(), config, stream(brightReds), options)
	wantError(t, err, "others don't count")
}

func TestAPolicyIsStoredAndCanBeReplaced(t *testing.T) {
	options := seeded
	options.Policy = detect.Policy{Block: []string{"truck"}, At: 0.9}
	models := detect.Models{Classifier: testmodel.NewViT()}
	calibration := must(tinyPreset("regrid").Calibrate(t.Context(), models, stream(testmodel.Images(25, 1)), options))
	dir := filepath.Join(t.TempDir(), "bundle")
	must(0, (&detect.Bundle{Models: models, Calibration: calibration, FPR: testRate, Policy: detect.Policy{At: 0.8}}).Save(dir))

	bundle := must(detect.ReadBundle(t.Context(), os.DirFS(dir)))
	stored := must(bundle.Guard(detect.Options{})).Screen()
	if !slices.Equal(stored.Labels(), []int{9}) || stored.At() != 0.8 {
		t.Errorf("the bundle blocks %v at %g", stored.Labels(), stored.At())
	}
	own := must(bundle.Guard(detect.Options{Policy: detect.Policy{Block: []string{"Dog", "3", "cat"}}})).Screen()
	if !slices.Equal(own.Labels(), []int{3, 5}) || own.At() != 0.8 {
		t.Errorf("the caller's policy blocks %v at %g", own.Labels(), own.At())
	}
	logits := []float32{3: 10, 5: 10, 9: 10}
	if p := own.Probability(logits); math.Abs(p-2.0/3) > 1e-3 || own.Blocks(logits) {
		t.Errorf("two of three likely classes sum to %g", p)
	}
}

func TestABadPolicyIsRefused(t *testing.T) {
	for cause, policy := range map[string]detect.Policy{
		"purple":            {Block: []string{"purple"}},
		"no class to block": {At: 0.3},
		"between 0 and 1":   {Block: []string{"red"}, At: math.NaN()},
	} {
		_, err := detect.NewScreen(new(redness), policy)
		wantError(t, err, cause)
	}
}
