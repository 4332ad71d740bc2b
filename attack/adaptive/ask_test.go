package adaptive_test

import (
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/attack/adaptive"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
)

// unsure flags the images whose label leads by little, and counts its checks.
type unsure struct{ checks *atomic.Int32 }

func (unsure) Name() string { return "unsure" }

func (d unsure) Score(e *detect.Evidence) nn.Tensor {
	d.checks.Add(1)
	logits := e.View(nil, 0).Logits
	return e.Tape.Scale(attack.Lead(e.Tape, logits, nn.Argmax(logits.Data)), -1)
}

func TestSparingTheGuardChangesNoResult(t *testing.T) {
	d := unsure{new(atomic.Int32)}
	g, img := guardOf(detect.Config{Model: testmodel.NewViT(), Detectors: []detect.Detector{d}}, 0.25), testmodel.Images(1, 3)[0]
	for follow, progress := range map[string]func(v detect.Verdict, label int) bool{
		adaptive.FollowPasses:   func(detect.Verdict, int) bool { return false },
		adaptive.FollowRefusals: func(v detect.Verdict, _ int) bool { return !v.Passed() },
		adaptive.FollowLabels:   func(v detect.Verdict, label int) bool { return v.Label != label },
	} {
		ask := adaptive.NewAsk(g, 8.0/255)
		ask.Base.Queries, ask.Follow = 150, follow
		plain := ask.Base
		plain.Oracle = func(t *nn.Tape, q attack.Query) (attack.Answer, error) {
			v, err := g.Check(t.Context(), q.Image)
			switch {
			case v.Passed() && v.Label != q.Label:
				return attack.Wrong, err
			case progress(v, q.Label):
				return attack.Refused, err
			}
			return attack.Right, err
		}
		want := run(t, g, plain, img, attack.AtFile)
		d.checks.Store(0)
		got := run(t, g, ask, img, attack.AtFile)
		if got.Steps != want.Steps || !bytes.Equal(got.Image.Pix, want.Image.Pix) {
			t.Errorf("following %s: another image after %d queries, not %d", follow, got.Steps, want.Steps)
		}
		if spared := int(d.checks.Load()) < got.Steps; spared != (follow != adaptive.FollowRefusals) {
			t.Errorf("following %s: %d checks for %d queries", follow, d.checks.Load(), got.Steps)
		}
	}
}

// sticking recovers one label for every image.
type sticking int

func (label sticking) Recover(e *detect.Evidence) nn.Tensor {
	logits := e.Tape.Zeros(1, 10)
	logits.Data[label] = 1
	return logits
}

func TestAMemoryHoldsAnAskerWhoWasFlagged(t *testing.T) {
	m, img := testmodel.NewViT(), testmodel.Images(1, 3)[0]
	truth := must(nn.Classify(nn.NewTape(t.Context()), m, img)).Label
	g := guardOf(detect.Config{Model: m, Detectors: []detect.Detector{coin{}}, Recovery: sticking(truth)}, 0.5)
	for _, memory := range []bool{false, true} {
		ask := adaptive.NewAsk(g, 16.0/255)
		ask.Base.Queries, ask.Follow, ask.Memory = 300, adaptive.FollowLabels, memory
		if r := run(t, g, ask, img, attack.AtFile); (r.Steps == 300) != memory || r.Success == memory {
			t.Errorf("memory %v: the attack stopped after %d queries", memory, r.Steps)
		}
	}
}
