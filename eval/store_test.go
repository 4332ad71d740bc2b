package eval_test

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/nn"
)

// withLoss returns PGD that raises a multiple of the usual loss, so that a negative one helps the model.
func withLoss(factor float32) attack.PGD {
	p := quickPGD(32.0 / 255)
	p.Loss = func(t *nn.Tape, m nn.Model, x nn.Tensor, y []int) nn.Tensor {
		return t.Scale(t.CrossEntropy(m.Forward(t, x, nn.Probe{}), y), factor)
	}
	return p
}

func TestCustomLossesShareNoWork(t *testing.T) {
	s, _ := small()
	work := eval.Options{Work: t.TempDir()}
	s.Attacks = []eval.Attack{{Name: "one", Method: withLoss(1)}, {Name: "other", Method: withLoss(-1)}}
	first := run(t, s, work).Attacks
	s.Attacks[0].Method, s.Attacks[1].Method = withLoss(-1), withLoss(1)
	second := run(t, s, work).Attacks
	if first[0].Fooled.Count <= first[1].Fooled.Count || second[0].Fooled != first[1].Fooled || second[1].Fooled != first[0].Fooled {
		t.Errorf("the losses fooled %+v and %+v, and with their names swapped %+v and %+v",
			first[0].Fooled, first[1].Fooled, second[1].Fooled, second[0].Fooled)
	}
}

// undescribed hides a detector's String.
type undescribed struct{ detect.Detector }

func TestDetectorsWithoutSettingsShareNoWork(t *testing.T) {
	s, _ := small()
	s.At = attack.AtInput
	work := eval.Options{Work: t.TempDir()}
	blind := undescribed{scorer{roughness.name, func(*detect.Evidence) float32 { return 1 }}}
	s.Guards = []eval.Guard{alone("one", undescribed{roughness}), alone("other", blind)}
	first := run(t, s, work).Attacks[0].Detection
	s.Guards = []eval.Guard{alone("one", blind)}
	second := run(t, s, work).Attacks[0].Detection
	if first[0].Curve.AUC != 1 || first[1].Curve.AUC != 0.5 || second[0].Curve.AUC != 0.5 {
		t.Errorf("the AUCs are %g, %g and %g, want 1, 0.5 and 0.5", first[0].Curve.AUC, first[1].Curve.AUC, second[0].Curve.AUC)
	}
}

// The first release made testdata/work-v1 for this suite, in which two attacks could share a key.
func TestWorkOfTheFirstReleaseIsNotReused(t *testing.T) {
	s, calls := small()
	s.FPR, s.Sizes = 0.5, eval.Sizes{Calibration: 1, Test: 1}
	work := eval.Options{Work: t.TempDir()}
	if err := os.CopyFS(work.Work, os.DirFS("testdata/work-v1")); err != nil {
		t.Fatal(err)
	}
	got := run(t, s, work)
	if calls.Load() != 1 {
		t.Errorf("attacked %d images, want 1", calls.Load())
	}
	if diff := cmp.Diff(run(t, s, eval.Options{}), got); diff != "" {
		t.Error(diff)
	}
}

func TestImagesOfTheTargetClassAreNotAttacked(t *testing.T) {
	s, _ := small()
	answers := map[int]int{}
	for _, image := range s.Images[:8] {
		img, _ := image.Open()
		p, _ := nn.Classify(nn.NewTape(t.Context()), model, img)
		answers[p.Label]++
	}
	s.Images, s.Reference, s.Attacks = s.Images[:8], s.Images[8:], nil
	for target, already := range answers {
		aimed := attack.NewPGD(64.0 / 255)
		aimed.Targeted, aimed.Target = true, target
		s.Attacks = []eval.Attack{{Name: "aimed", Method: aimed}}
		a := run(t, s, eval.Options{}).Attacks[0]
		if a.Fooled.Of != 8-already || a.Accuracy.Of != 8 || a.Accuracy.Count != 8-a.Fooled.Count {
			t.Errorf("%d of 8 images are of class %d, but %+v were fooled, and the accuracy is %+v", already, target, a.Fooled, a.Accuracy)
		}
	}
}
