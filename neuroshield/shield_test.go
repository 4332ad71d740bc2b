package neuroshield

import (
	"context"
	"errors"
	"image"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vit"
)

// A trace at the shield's sites forces Tap, on every token; without one the masks go inside the matrix products.
func TestFoldedMasksEqualTappedOnes(t *testing.T) {
	for _, name := range []string{"vit", "deit-distilled", "dinov2", "timm-cait"} {
		m := fixture(t, name, nn.F32)
		shielded := wrapped(t, fitted(t, m, testOptions()), m)
		run := func(m nn.Model, traced nn.Kind) (logits, gradient []float32) {
			tape, p := nn.NewTape(t.Context()), m.Info().Preprocess
			x := tape.Watch(tape.Concat(0, tape.Input(picture(4, 0), p), tape.Input(picture(5, 0), p)))
			y := m.Forward(tape, x, nn.Probe{Hook: tape.Trace(traced)})
			noError(t, tape.Backward(tape.CrossEntropy(y, []int{0, 1})))
			return y.Data, tape.Grad(x).Data
		}
		logits, gradient := run(shielded, 0)
		tappedLogits, tappedGradient := run(shielded, Sites)
		wantClose(t, name+": logits", tappedLogits, logits, 1e-5)
		wantClose(t, name+": gradient", tappedGradient, gradient, 1e-5)
		if bare, bareGradient := run(m, 0); slices.Equal(bare, logits) || slices.Equal(bareGradient, gradient) {
			t.Errorf("%s: the shield changed nothing", name)
		}
		_, err := Analyze(t.Context(), shielded, pairsFrom(0, 1), DefaultAnalyzeOptions())
		noError(t, err)
	}
}

func TestShieldedPassAllocatesNothing(t *testing.T) {
	m, tape := testmodel.NewViT(), nn.NewTape(t.Context())
	shielded, x := wrapped(t, fitted(t, m, testOptions()), m), tape.Input(picture(0, 0), m.Info().Preprocess)
	if n := testmodel.Allocations(func() {
		mark := tape.Mark()
		shielded.Forward(tape, x, nn.Probe{})
		tape.Rewind(mark)
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestBinding(t *testing.T) {
	m := fixture(t, "vit", nn.F32)
	s := fitted(t, m, testOptions())
	shielded := wrapped(t, s, fixture(t, "vit", nn.Int8))
	wantClose(t, "Info.Hooks", s.String(), shielded.Info().Hooks, 0)

	renamed := altered{m, func(i *nn.Info) { i.ID = "rounded" }}
	for text, other := range map[string]nn.Model{
		"another model":  renamed,
		"read-only":      altered{m, func(i *nn.Info) { i.ReadOnly = true }},
		"no site":        altered{m, func(i *nn.Info) { i.Sites = nn.Block }},
		"shield already": shielded,
	} {
		_, err := s.Wrap(other)
		wantError(t, err, text)
	}
	if s.String() == s.withAlpha(0.2).String() || s.String() == s.Shuffled(1).String() {
		t.Error("the name ignores α or the masks")
	}
}

func TestMaskOfAnotherWidthIsAnError(t *testing.T) {
	m := testmodel.NewViT()
	s := fitted(t, m, testOptions())
	s.masks[nn.Site{Kind: nn.FC1}] = nn.NewMask(1, 1000, 0)
	_, err := nn.Classify(nn.NewTape(t.Context()), wrapped(t, s, m), picture(0, 0))
	wantError(t, err, "doesn't fit")
}

func TestFitTakesNoFurtherPairOnceCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	taken := 0
	_, err := Fit(ctx, testmodel.NewViT(), func(yield func(Pair, error) bool) {
		for pair, err := range pairsFrom(0, 20) {
			if taken++; taken == 3 {
				cancel()
			}
			if !yield(pair, err) {
				return
			}
		}
	}, testOptions())
	if !errors.Is(err, context.Canceled) || taken != 3 {
		t.Errorf("error %v after %d pairs", err, taken)
	}
}

func TestFitRefusesBadInput(t *testing.T) {
	m := testmodel.NewViT()
	for text, change := range map[string]func(*Options){
		"percentage":   func(o *Options) { o.Percent = math.NaN() },
		"α is 1":       func(o *Options) { o.Alpha = 1 },
		"layers 0 to":  func(o *Options) { o.Layers = []int{3} },
		"sites are":    func(o *Options) { o.Sites = nn.Probs },
		"unknown rule": func(o *Options) { o.Rule = 99 },
	} {
		o := testOptions()
		change(&o)
		_, err := Fit(t.Context(), m, pairsFrom(0, 1), o)
		wantError(t, err, text)
	}
	for text, pair := range map[string]Pair{
		"a.png: a pair lacks": {Name: "a.png", Clean: picture(0, 0)},
		"same as the clean":   {Clean: picture(0, 0), Adversarial: picture(0, 0)},
		"pair 1: ":            {Clean: picture(0, 0), Adversarial: image.NewRGBA(image.Rectangle{})},
	} {
		for _, rule := range []Rule{Union, Attribution} {
			o := testOptions()
			o.Rule = rule
			_, err := Fit(t.Context(), m, func(yield func(Pair, error) bool) { yield(pair, nil) }, o)
			wantError(t, err, text)
		}
	}
	_, err := Fit(t.Context(), m, pairsFrom(0, 0), testOptions())
	wantError(t, err, ErrNoPairs.Error())
	_, err = Fit(t.Context(), m, func(yield func(Pair, error) bool) { yield(Pair{}, errors.New("unreadable")) }, testOptions())
	wantError(t, err, "unreadable")
	_, err = Fit(t.Context(), fixture(t, "vit-backbone", nn.F32), pairsFrom(0, 1), testOptions())
	wantError(t, err, nn.ErrHeadless.Error())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Fit(ctx, m, pairsFrom(0, 1), testOptions())
	wantError(t, err, context.Canceled.Error())
}

func TestLayersAndSitesAreObeyed(t *testing.T) {
	o, err := testOptions(), error(nil)
	o.Layers = []int{2, 0}
	o.Sites, err = ParseSites([]string{" FC1", "attn.qkv"})
	noError(t, err)
	want := []nn.Site{{Kind: nn.QKV}, {Kind: nn.FC1}, {Kind: nn.QKV, Layer: 2}, {Kind: nn.FC1, Layer: 2}}
	wantClose(t, "sites", want, fitted(t, testmodel.NewViT(), o).sites(), 0)
	_, err = ParseSites([]string{"c1"})
	wantError(t, err, "unknown site")
}

func TestMemoryDoesNotGrowWithPairs(t *testing.T) {
	var heap []int64
	_, err := Fit(t.Context(), testmodel.NewViT(), func(yield func(Pair, error) bool) {
		for _, n := range []int64{2, 15} {
			pairsFrom(0, n)(yield)
			runtime.GC()
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			heap = append(heap, int64(stats.HeapAlloc))
		}
	}, testOptions())
	noError(t, err)
	if grown := heap[1] - heap[0]; grown > 100_000 { // the images alone are 290 kB
		t.Errorf("15 more pairs kept %d bytes", grown)
	}
}

func TestShuffledKeepsEachTokensCount(t *testing.T) {
	for _, rule := range []Rule{Union, Channel} {
		o := testOptions()
		o.Rule = rule
		s := fitted(t, testmodel.NewViT(), o)
		control := s.Shuffled(1)
		for site, mask := range s.masks {
			other := control.masks[site]
			for token := range mask.Tokens {
				difference := 0
				for c := range mask.Width {
					if mask.Has(token, c) {
						difference++
					}
					if other.Has(token, c) {
						difference--
					}
					if rule == Channel && other.Has(token, c) != other.Has(0, c) {
						t.Fatalf("%v: the tokens no longer share their channels", site)
					}
				}
				wantClose(t, "the difference in picks", 0, difference, 0)
			}
		}
		if control.String() != s.Shuffled(1).String() || control.String() == s.Shuffled(2).String() {
			t.Error("the control doesn't follow its seed")
		}
	}
}

func TestMakePairKeepsIGOsTarget(t *testing.T) {
	m, tape := testmodel.NewViT(), nn.NewTape(t.Context())
	images, igo := testmodel.Images(8, 1), attack.NewIGO().WithAdam()
	igo.Steps = 30
	for _, img := range images {
		igo.Targets = append(igo.Targets, func() (image.Image, error) { return img, nil })
	}
	pair, err := MakePair(tape, igo, m, images[0], -1, attack.AtInput)
	noError(t, err)
	a, err := Analyze(t.Context(), m, func(yield func(Pair, error) bool) { yield(pair, nil) }, DefaultAnalyzeOptions())
	noError(t, err)
	if last := a.CLS[len(a.CLS)-1]; a.Targets != 1 || last.TargetPerturbed <= last.InputTarget {
		t.Errorf("the image didn't move towards its target: %+v", last)
	}
	igo.Targets = igo.Targets[:1]
	_, err = MakePair(tape, igo, m, images[0], -1, attack.AtInput)
	wantError(t, err, "another class")
}

// BenchmarkOverhead takes turns between a bare and a shielded ViT-B, and reports the median ratio of their times. The weights are
// random, and the masks have the density of a fitted shield; neither changes the time.
func BenchmarkOverhead(b *testing.B) {
	c := testmodel.ViTConfig()
	c.Preprocess.Width, c.Preprocess.Height, c.Preprocess.ShortSide = 224, 224, 0
	c.PatchSize, c.Layers, c.Width, c.Heads, c.Hidden = 16, 12, 768, 12, 3072
	for _, p := range []nn.Precision{nn.F32, nn.BF16, nn.Int8} {
		b.Run(p.String(), func(b *testing.B) {
			m, err := vit.New(b.Context(), c, nn.Init(1, 0.02), nn.LoadOptions{Precision: p})
			noError(b, err)
			o := DefaultOptions()
			o.Rule = Union
			o.Percent = 5
			benchmarkRatio(b, m, wrapped(b, fitted(b, m, o), m))
		})
	}
}

func benchmarkRatio(b *testing.B, bare, shielded nn.Model) {
	tape := nn.NewTape(b.Context())
	x := tape.Input(picture(0, 0), bare.Info().Preprocess)
	seconds := func(m nn.Model) float64 {
		defer tape.Rewind(tape.Mark())
		start := b.Elapsed()
		m.Forward(tape, x, nn.Probe{})
		return (b.Elapsed() - start).Seconds()
	}
	var ratios []float64
	for b.Loop() {
		first, with, again, last := seconds(bare), seconds(shielded), seconds(shielded), seconds(bare)
		ratios = append(ratios, (with+again)/(first+last))
	}
	noError(b, tape.Err())
	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], "shielded/bare")
}

func TestUnknownRulesAndObjectivesAreErrors(t *testing.T) {
	_, err := Rule(9).MarshalText()
	wantError(t, err, "unknown rule 9")
	o := DefaultAnalyzeOptions()
	o.Objective = 9
	wantError(t, o.Validate(testmodel.NewViT().Info()), "unknown objective 9")
}
