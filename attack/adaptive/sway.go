package adaptive

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// Sway attacks a hardened guard's witness alone. The attacker is granted any answer of the guarded model, and the
// silence of the other detectors. So an image whose witness can't be swayed is protected, and one whose witness can be
// may still be flagged.
type Sway struct {
	Guard *detect.Guard
	// Eps is the L∞ budget, in the image's own pixels.
	Eps float32
	// Each of Targets classes gets a fifth of Steps. The best then gets all of them, and again from Restarts random starts.
	Steps, Targets, Restarts int
	// Enough is a score at which to stop, since no rate of false alarms that matters flags it.
	Enough float32
}

// NewSway returns three targets and 100 steps, and no early stop.
func NewSway(g *detect.Guard, eps float32) Sway {
	return Sway{Guard: g, Eps: eps, Steps: 100, Targets: 3, Enough: -math.MaxFloat32}
}

// Swayed is an attacked image, and the witness's score for it if the model gives it the class Target.
type Swayed struct {
	Image  *image.RGBA
	Target int
	Score  float32
}

// Run returns the version of an image whose score is lowest for some class other than its true one.
func (s Sway) Run(t *nn.Tape, img image.Image, label int) (Swayed, error) {
	if s.Guard == nil || s.Guard.Robust() == nil {
		return Swayed{}, errors.New("the attack needs a hardened guard")
	}
	if s.Steps < 1 || s.Targets < 1 || s.Restarts < 0 {
		return Swayed{}, fmt.Errorf("the attack needs a step and a target or more, not %d and %d", s.Steps, s.Targets)
	}
	robust := s.Guard.Robust()
	mark := t.Mark()
	logits := robust.Model.Forward(t, t.Input(img, robust.Model.Info().Preprocess), nn.Probe{})
	targets := wrongClasses(logits.Data, label, robust.Blocked())
	t.Rewind(mark)
	if err := t.Err(); err != nil {
		return Swayed{}, err
	}
	best := Swayed{Target: targets[0], Score: math.MaxFloat32}
	if targets = targets[:min(s.Targets, len(targets))]; len(targets) > 1 {
		for _, target := range targets {
			if err := s.improve(t, &best, img, label, target, max(1, s.Steps/5), 0); err != nil {
				return best, err
			}
		}
	}
	return best, s.improve(t, &best, img, label, best.Target, s.Steps, s.Restarts)
}

// improve aims at one class, and keeps the result if it is the best so far.
func (s Sway) improve(t *nn.Tape, best *Swayed, img image.Image, label, target, steps, restarts int) error {
	if best.Score <= s.Enough {
		return nil
	}
	robust, lowest := s.Guard.Robust(), float32(math.MaxFloat32)
	advise := func(it attack.Iterate) (attack.Advice, error) {
		logits := robust.Model.Forward(t, it.Input, nn.Probe{})
		if err := t.Err(); err != nil {
			return attack.Advice{}, err
		}
		score := robust.Objection(t, logits, target).Data[0]
		lowest = min(lowest, score)
		advice := attack.Advice{Cost: float64(score)}
		if lowest > s.Enough {
			advice.Direction = descent(t, robust.Against(t, logits, target), it.Canvas)
		}
		return advice, t.Err()
	}
	result, err := attack.Make(t, attack.Guided{
		Eps: s.Eps, Step: s.Eps, Steps: steps, Momentum: momentum, Runs: 1, Restarts: restarts,
		Guide: func(*nn.Tape, int) func(attack.Iterate) (attack.Advice, error) { return advise },
	}, robust.Model, img, label, attack.AtFile)
	if err == nil && lowest < best.Score {
		*best = Swayed{result.Image, target, lowest}
	}
	return err
}

// wrongClasses orders the classes other than the label by their liking. It leaves out blocked ones, unless all are.
func wrongClasses(liking []float32, label int, blocked []int) (classes []int) {
	for class := range liking {
		if class != label {
			classes = append(classes, class)
		}
	}
	allowed := slices.DeleteFunc(slices.Clone(classes), func(class int) bool { return slices.Contains(blocked, class) })
	if len(allowed) > 0 {
		classes = allowed
	}
	slices.SortStableFunc(classes, func(a, b int) int { return cmp.Compare(liking[b], liking[a]) })
	return classes
}
