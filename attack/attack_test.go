package attack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, want one with %q", err, text)
	}
}

// build makes the attack of a spec on a model, which is any surrogate too.
func build(t *testing.T, m nn.Model, spec string) (Attack, error) {
	c, err := Table().Parse(spec)
	if err != nil {
		return nil, err
	}
	return c.Build(t.Context(), Env{Model: m, Open: func(context.Context, string) (nn.Model, error) { return m, nil }})
}

func named(t *testing.T, m nn.Model, spec string) Attack {
	t.Helper()
	a, err := build(t, m, spec)
	must(t, err)
	return a
}

// savedModules returns a file of Token Refinement's modules.
func savedModules(t *testing.T, surrogate nn.Model) string {
	var file bytes.Buffer
	must(t, trainedRefiner(t, surrogate, 1).Save(&file))
	path := filepath.Join(t.TempDir(), "modules")
	must(t, os.WriteFile(path, file.Bytes(), 0o600))
	return path
}

func answers(t *nn.Tape, m nn.Model, x nn.Tensor) (y []int) {
	logits := m.Forward(t, x, nn.Probe{})
	for i := range x.Dim(0) {
		y = append(y, nn.Argmax(logits.Item(i)))
	}
	return y
}

func seeded(t *testing.T) *nn.Tape {
	tape := nn.NewTape(t.Context())
	tape.Seed(nn.SeedFor(1, "test"))
	return tape
}

// altered is a model with other Info.
type altered struct {
	nn.Model
	info nn.Info
}

func (a altered) Info() nn.Info { return a.info }

func alter(m nn.Model, edit func(*nn.Info)) nn.Model {
	info := m.Info()
	edit(&info)
	return altered{m, info}
}

// cropping returns the tiny classifier behind a bicubic resize and a crop.
func cropping(shortSide int) nn.Model {
	return alter(testmodel.NewViT(), func(i *nn.Info) {
		i.Preprocess = pixels.Preprocess{Width: 32, Height: 32, ShortSide: shortSide, Filter: pixels.Bicubic}
	})
}

func openers(images []image.Image) (open []func() (image.Image, error)) {
	for _, img := range images {
		open = append(open, func() (image.Image, error) { return img, nil })
	}
	return open
}

// everyAttack returns each method, with settings that beat the tiny classifier quickly. The surrogate crops otherwise than it.
// A number of steps other than zero overrides them.
func everyAttack(t *testing.T, steps int) map[string]Attack {
	surrogate, all := cropping(35), map[string]Attack{}
	specs := map[string]string{
		"cw": "cw:steps=30", "deepfool": "deepfool", "igo": "igo:steps=25,optimizer=adam,step=0.03",
		"patch-fool": "patch-fool:stop-early", "attention-fool": "attention-fool:stop-early",
		"square": "square:eps=0.25", "fgsm": "fgsm:eps=0.1", "tr": "tr:eps=0.1,steps=3,modules=" + savedModules(t, surrogate),
		"flow": "flow:shift=3,cells=8", "colour": "colour:eps=0.2", "sparse": "sparse:pixels=60", "frame": "frame:steps=5",
		"sticker": "sticker:side=0.6,steps=10", "rays": "rays:eps=0.25", "warped": "warped:eps=0.1,steps=8",
		"pgd-l2": "pgd:norm=l2,eps=3,steps=3,random-start", "apgd-dlr": "apgd:eps=0.1,loss=DLR,stop-early",
	}
	for _, name := range Table().Names() {
		if specs[name] == "" {
			specs[name] = name + ":eps=0.1,steps=3"
		}
	}
	for name, text := range specs {
		spec, err := setting.Parse(text)
		must(t, err)
		if steps > 0 && Table().Takes(spec[0], "steps") {
			text = spec[0].With("steps", fmt.Sprint(steps)).String()
		}
		if name != "ensemble" {
			all[name] = named(t, surrogate, text)
		}
	}
	ensemble, err := Ensemble(surrogate, cropping(38))
	must(t, err)
	all["ensemble"] = Transfer{ensembleSteps(0.1), ensemble}
	igo := all["igo"].(IGO)
	igo.Targets = openers(testmodel.Images(8, 7))
	all["igo"] = igo
	return all
}

// A saved file must still fool the model, keep to its budget, and be what the result says it is.
func TestEveryAttackSurvivesSaving(t *testing.T) {
	m, img := cropping(36), testmodel.Images(1, 1)[0]
	for name, a := range everyAttack(t, 0) {
		for _, at := range []At{AtFile, AtInput} {
			t.Run(fmt.Sprint(name, " at ", at), func(t *testing.T) {
				tape := seeded(t)
				r, err := Run(tape, a, m, img, -1, at)
				must(t, err)
				if tape.Mark() != (nn.Mark{}) {
					t.Error("the tape is not empty")
				}
				var file bytes.Buffer
				must(t, pixels.EncodePNG(&file, r.Image))
				saved, err := pixels.Decode(&file)
				must(t, err)
				before, _ := nn.Classify(tape, m, img)
				after, _ := nn.Classify(tape, m, saved)
				if !r.Fooled() || r.Label != before.Label || r.AdversarialLabel != after.Label || after.Label == before.Label {
					t.Errorf("fooled = %v, from %d to %d; read back, from %d to %d", r.Fooled(), r.Label, r.AdversarialLabel, before.Label, after.Label)
				}
				base := pixels.FromImage(img)
				if at == AtInput {
					base, _ = m.Info().Preprocess.Resize(img)
				}
				if r.JPEG == nil {
					wantNorms(t, r, GoalOf(a), base, saved)
				}
			})
		}
	}
}

func wantNorms(t *testing.T, r Result, g Goal, base *pixels.Image, saved image.Image) {
	t.Helper()
	var linf, l2 float64
	for i, v := range pixels.FromImage(saved).Pix {
		d := math.Abs(float64(v - base.Pix[i]))
		linf, l2 = max(linf, d), math.Hypot(l2, d)
	}
	if math.Abs(linf-r.LInf) > 1e-6 || math.Abs(l2-r.L2) > 1e-4 {
		t.Errorf("norms = %g and %g, but the file's are %g and %g", r.LInf, r.L2, linf, l2)
	}
	if used := []float64{LInf: r.LInf, L2: r.L2}[g.Norm]; g.Eps > 0 && used > float64(g.Eps)+1e-7 {
		t.Errorf("%v norm %g is over the budget of %g", g.Norm, used, g.Eps)
	}
}

func TestEveryAttackRepeatsAndStops(t *testing.T) {
	m := nn.WithHook(testmodel.NewViT(), nn.HookFunc(nn.FC1, func(t *nn.Tape, _ nn.Site, x nn.Tensor) nn.Tensor { return t.Scale(x, 0.9) }))
	tape, images := seeded(t), testmodel.Images(2, 2)
	x := tape.Concat(0, tape.Input(images[0], m.Info().Preprocess), tape.Input(images[1], m.Info().Preprocess))
	y := answers(tape, m, x)
	for name, a := range everyAttack(t, 1) {
		first, second := tape.Clone(x), tape.Clone(x)
		must(t, errors.Join(a.Perturb(seeded(t), first, m, x, y), a.Perturb(seeded(t), second, m, x, y)))
		if !slices.Equal(first.Data, second.Data) || slices.Equal(first.Item(1), x.Item(1)) {
			t.Errorf("%s: one seed gave two results, or the batch's second image is unchanged", name)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		stopped := nn.NewTape(ctx)
		if err := a.Perturb(stopped, first, m, x, y); !errors.Is(err, context.Canceled) || stopped.Mark() != (nn.Mark{}) {
			t.Errorf("%s, cancelled: error %v, tape at %v", name, err, stopped.Mark())
		}
	}
}

// cancelling returns the tiny classifier, which ends the context in one of its passes, and a count of the passes that began later.
func cancelling(t *testing.T, pass int) (ctx context.Context, m nn.Model, late *int) {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	late = new(int)
	return ctx, nn.WithHook(testmodel.NewViT(), nn.HookFunc(nn.Block, func(_ *nn.Tape, s nn.Site, x nn.Tensor) nn.Tensor {
		if s.Layer == 0 && ctx.Err() != nil {
			*late++
		} else if s.Layer == 0 {
			if pass--; pass == 0 {
				cancel()
			}
		}
		return x
	})), late
}

// A pass on a cancelled tape computes nothing, so this holds only that no loop goes on with such passes.
func TestEveryAttackStopsInTheStepThatIsCancelled(t *testing.T) {
	for _, name := range Table().Names() {
		if name == "tr" || name == "ensemble" {
			continue // their loop is that of pgd
		}
		ctx, m, late := cancelling(t, 2)
		a := named(t, alter(m, func(i *nn.Info) { i.Sites |= nn.Branch }), name)
		if name == "igo" {
			a = NewIGO(openers(testmodel.Images(8, 7))...)
		}
		tape := nn.NewTape(ctx)
		tape.Seed(nn.SeedFor(1, "test"))
		if _, err := Run(tape, a, m, testmodel.Images(1, 1)[0], -1, AtFile); !errors.Is(err, context.Canceled) || *late > 1 {
			t.Errorf("%s: error %v, after %d more passes", name, err, *late)
		}
	}
}

func TestBudgetsHoldAfterRounding(t *testing.T) {
	m, img := cropping(36), testmodel.Images(1, 3)[0]
	for _, c := range []struct {
		p     PGD
		least float64
	}{
		{PGD{Eps: 0.03, Step: 0.3, Steps: 1, RandomStart: true}, 7.0 / 255}, // 7.65 levels must not round up to 8
		{PGD{Eps: 1.0 / 255, Step: 1.0 / 255, Steps: 1}, 1.0 / 255},
		{PGD{Eps: 0.02, Step: 0.02, Steps: 2, Norm: L2}, 0.018}, // far under a level a pixel, which plain rounding would erase
		{PGD{Eps: 2, Step: 2, Steps: 2, Norm: L2}, 1.95},
	} {
		r, err := Run(seeded(t), c.p, m, img, -1, AtFile)
		must(t, err)
		wantNorms(t, r, c.p.Goal(), pixels.FromImage(img), r.Image)
		if used := []float64{LInf: r.LInf, L2: r.L2}[c.p.Norm]; used < c.least {
			t.Errorf("%+v used %g of its budget, want %g", c.p, used, c.least)
		}
	}
	_, err := Run(seeded(t), NewFGSM(0.4/255), m, img, -1, AtFile)
	wantError(t, err, "under one 8-bit level")
}

func TestAlreadyWrongAndTargeted(t *testing.T) {
	m, img := testmodel.NewViT(), testmodel.Images(1, 1)[0]
	own, _ := nn.Classify(seeded(t), m, img)
	other := (own.Label + 1) % 10
	for _, at := range []At{AtFile, AtInput} {
		r, err := Run(seeded(t), NewPGD(0.03), m, img, other, at)
		if err != nil || !r.AlreadyWrong || r.Fooled() || r.Label != other || r.CleanLabel != own.Label {
			t.Errorf("a wrong answer before the attack: %+v, error %v", r, err)
		}
		for eps, want := range map[float32]bool{0.3: true, 1.0 / 255: false} {
			r, err = Run(seeded(t), named(t, m, fmt.Sprint("pgd:eps=", eps, ",target=", other)), m, img, -1, at)
			if err != nil || r.Fooled() != want || (r.AdversarialLabel == other) != want {
				t.Errorf("aiming for %d within %g gave %d, fooled = %v, error %v", other, eps, r.AdversarialLabel, r.Fooled(), err)
			}
		}
	}
}

func TestPGDWastesNoPass(t *testing.T) {
	passes := 0
	m := nn.WithHook(testmodel.NewViT(), nn.HookFunc(nn.Pooled, func(_ *nn.Tape, _ nn.Site, x nn.Tensor) nn.Tensor { passes++; return x }))
	_, err := Run(seeded(t), NewPGD(0.03), m, testmodel.Images(1, 1)[0], -1, AtInput)
	if err != nil || passes != 11 {
		t.Errorf("ten steps and a verdict took %d passes, error %v", passes, err)
	}
}

func TestPixelRange(t *testing.T) {
	m, tape := testmodel.NewViT(), seeded(t)
	x, dst := tape.Zeros(1, 32, 32, 3), tape.Zeros(1, 32, 32, 3)
	x.Data[0] = -3e-8 // round-off from undoing a normalisation
	must(t, NewFGSM(0.1).Perturb(tape, dst, m, x, []int{0}))
	if slices.Min(dst.Data) < 0 {
		t.Errorf("the result goes down to %g", slices.Min(dst.Data))
	}
	wantError(t, NewFGSM(0.1).Perturb(tape, x, m, x, []int{0}), "own memory")
	wantError(t, NewFGSM(0.1).Perturb(tape, dst, m, x, []int{0, 1}), "shape")
	wantError(t, NewFGSM(0.1).Perturb(tape, dst, m, x, []int{10}), "0 to 9")
	wantError(t, NewFGSM(8).Perturb(tape, dst, m, x, []int{0}), "8/255")
	x.Data[0] = -1.7
	wantError(t, NewFGSM(0.1).Perturb(tape, dst, m, x, []int{0}), "without normalisation")
}

// A gradient that is NaN, zero or absent is the attack's fault. It must not pass for robustness, nor reach the pixels.
func TestBadGradients(t *testing.T) {
	hooked := func(tap func(t *nn.Tape, x nn.Tensor) nn.Tensor) nn.Model {
		return nn.WithHook(testmodel.NewViT(), nn.HookFunc(nn.Pooled, func(t *nn.Tape, _ nn.Site, x nn.Tensor) nn.Tensor { return tap(t, x) }))
	}
	cut := hooked(func(_ *nn.Tape, x nn.Tensor) nn.Tensor { return x.Detach() })
	img := testmodel.Images(1, 1)[0]
	for i, c := range []struct {
		m    nn.Model
		want error
	}{
		{hooked(func(t *nn.Tape, x nn.Tensor) nn.Tensor { return t.ScaleGrad(x, float32(math.NaN())) }), ErrBadGradient},
		{hooked(func(t *nn.Tape, x nn.Tensor) nn.Tensor { return t.ScaleGrad(x, 0) }), ErrBadGradient},
		{hooked(func(t *nn.Tape, x nn.Tensor) nn.Tensor {
			return t.Custom(t.Clone(x), func(grad []float32, inputs [][]float32) {
				copy(inputs[0], grad)
				inputs[0][3] = float32(math.NaN())
			}, x)
		}), ErrBadGradient},
		{cut, nn.ErrNotDifferentiable},
	} {
		for _, a := range []Attack{PGD{Eps: 1, Step: 0.5, Steps: 2, Norm: L2}, APGD{Eps: 0.004, Steps: 2}, NewDeepFool(), CW{Weight: 1, Rate: 0.001, Steps: 2}} {
			tape := seeded(t)
			x := tape.Input(img, c.m.Info().Preprocess)
			dst := tape.Clone(x)
			if err := a.Perturb(tape, dst, c.m, x, answers(tape, c.m, x)); !errors.Is(err, c.want) || math.IsNaN(dot(dst.Data, dst.Data)) {
				t.Errorf("model %d, %T: error %v, squares %g", i, a, err, dot(dst.Data, dst.Data))
			}
		}
	}
	if r, err := Run(seeded(t), NewSquare(0.25), cut, img, -1, AtFile); err != nil || !r.Fooled() {
		t.Errorf("Square without gradients: fooled = %v, error %v", r.Fooled(), err)
	}
}

func TestRunRefuses(t *testing.T) {
	m, img := testmodel.NewViT(), testmodel.Images(1, 1)[0]
	flat, _ := reference(t)
	for text, c := range map[string]struct {
		a     Attack
		m     nn.Model
		img   image.Image
		label int
	}{
		"no classifier head":    {NewPGD(0.03), alter(m, func(i *nn.Info) { i.Classes = nil }), img, -1},
		"label -2":              {NewPGD(0.03), m, img, -2},
		"over the limit":        {NewPGD(0.03), m, image.Rect(0, 0, 8000, 5000), -1},
		"target 10":             {PGD{Eps: 0.1, Step: 0.1, Steps: 1, Targeted: true, Target: 10}, m, img, -1},
		"model's 16, not 17":    {PatchFool{Patches: Patches{Count: 17}, Rate: 1}, m, img, -1},
		"needs attention maps":  {NewAttentionFool(), flat, img, -1},
		"with a classifier":     {NewSE(0.03), flat, img, -1},
		"residual branches":     {NewSGM(0.03), flat, img, -1},
		"pooled features":       {NewIGO(), flat, img, -1},
		"of another class":      {NewIGO(openers([]image.Image{img})...), m, img, -1},
		"has 5 classes":         {Transfer{NewPGD(0.03), flat}, m, img, -1},
		"se under another name": {NewTR(0.03, nil), m, img, -1},
	} {
		_, err := Run(seeded(t), c.a, c.m, c.img, c.label, AtFile)
		wantError(t, err, text)
	}
}

func TestPatchesStayInPlace(t *testing.T) {
	m, img := testmodel.NewViT(), testmodel.Images(1, 1)[0]
	r, err := Run(seeded(t), named(t, m, "patch-fool:steps=2,patches=3"), m, img, -1, AtInput)
	must(t, err)
	tape := seeded(t)
	cut := nn.Patches{Size: 8, Std: [3]float32{1, 1, 1}}
	x, trace := tape.Input(img, m.Info().Preprocess), tape.Trace(nn.Probs)
	var changed []int
	for patch, d := range tape.Distance(tape.Patchify(x, cut), tape.Patchify(tape.Input(r.Image, m.Info().Preprocess), cut)).Data {
		if d > 0 {
			changed = append(changed, patch)
		}
	}
	m.Forward(tape, x, nn.Probe{Hook: trace})
	received := make([]float32, 17)
	for i, p := range trace.At(nn.Probs, 2).Data {
		received[i%17] += p
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(ranked(received[1:], 3))), changed); diff != "" {
		t.Errorf("changed patches (-most attended +got):\n%s", diff)
	}
}

func TestIGOReportsItsCosine(t *testing.T) {
	m, img, targets := testmodel.NewViT(), testmodel.Images(1, 1)[0], openers(testmodel.Images(8, 7))
	plain := NewIGO(targets...)
	plain.Steps, plain.Rate = 1, 1e-6
	start, err := Run(seeded(t), plain, m, img, -1, AtFile)
	must(t, err)
	plain.Steps, plain.Rate = 20, 1
	moved, err := Run(seeded(t), plain, m, img, -1, AtFile)
	must(t, err)
	end, err := Run(seeded(t), NewIGO(targets...).WithAdam(), m, img, -1, AtFile)
	must(t, err)
	if *moved.Cosine <= *start.Cosine || *start.Cosine > 0.9 || *end.Cosine < 0.97 || end.Steps == 2000 {
		t.Errorf("cosine = %g at first, %g after plain descent, and %g after %d steps of Adam", *start.Cosine, *moved.Cosine, *end.Cosine, end.Steps)
	}
}

func TestStepControl(t *testing.T) {
	for name, c := range map[string]struct {
		loss func(step int) float32
		want []int
	}{
		"stalled": {func(int) float32 { return 1 }, []int{22, 41, 57, 70, 80, 87, 93, 99}}, // the paper's checkpoints
		"rising":  {func(step int) float32 { return float32(step) }, nil},
	} {
		var got []int
		control := newStepControl(100, 1)
		for step := range 100 {
			if _, halved := control.observe(step, c.loss(step)); halved {
				got = append(got, step)
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: halvings (-want +got):\n%s", name, diff)
		}
	}
}
