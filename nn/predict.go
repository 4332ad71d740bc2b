package nn

import (
	"cmp"
	"errors"
	"image"
	"math"
	"slices"
)

// ErrHeadless means that a label was asked of a model that has no classes.
var ErrHeadless = errors.New("the model has no classifier head")

// A Prediction is a class, and a model's confidence that an image shows it.
type Prediction struct {
	Label      int     `json:"label"`
	Name       string  `json:"name"`
	Confidence float64 `json:"confidence"` // the class's probability
}

// Predict returns the likeliest class for one image's logits. Beside an error, the label is −1.
func (i Info) Predict(logits []float32) (Prediction, error) {
	scale, err := i.scaleOf(logits)
	if err != nil {
		return Prediction{Label: -1}, err
	}
	label := Argmax(logits)
	return Prediction{label, i.ClassName(label), scale.probability(logits[label])}, nil
}

// Probabilities returns the probability of every class for one image's logits. They sum to one unless i.MultiLabel.
func (i Info) Probabilities(logits []float32) ([]float64, error) {
	scale, err := i.scaleOf(logits)
	if err != nil {
		return nil, err
	}
	probabilities := make([]float64, len(logits))
	for label, z := range logits {
		probabilities[label] = scale.probability(z)
	}
	return probabilities, nil
}

// Top returns the k likeliest classes for one image's logits, or all if there are fewer. The first is Predict's.
func (i Info) Top(logits []float32, k int) ([]Prediction, error) {
	probabilities, err := i.Probabilities(logits)
	if err != nil || k <= 0 {
		return nil, err
	}
	all := make([]Prediction, len(logits))
	for label, p := range probabilities {
		all[label] = Prediction{label, i.ClassName(label), p}
	}
	// Logits still differ where probabilities have rounded to 0 or 1.
	slices.SortStableFunc(all, func(a, b Prediction) int { return cmp.Compare(logits[b.Label], logits[a.Label]) })
	return slices.Clone(all[:min(k, len(all))]), nil
}

// A logitScale turns one image's logits into probabilities.
type logitScale struct {
	sigmoid  bool
	logTotal float64
}

func (i Info) scaleOf(logits []float32) (logitScale, error) {
	if len(i.Classes) == 0 {
		return logitScale{}, ErrHeadless
	}
	s := logitScale{i.MultiLabel, logSumExp(logits)}
	if math.IsNaN(s.logTotal) {
		return s, errors.New("the model's logits are not finite")
	}
	return s, nil
}

func (s logitScale) probability(logit float32) float64 {
	if s.sigmoid {
		return 1 / (1 + math.Exp(-float64(logit)))
	}
	return math.Exp(float64(logit) - s.logTotal)
}

// Argmax returns the index of the first largest value, or 0 if there is a NaN.
func Argmax(values []float32) int { return max(0, slices.Index(values, slices.Max(values))) }

// Classify returns a model's answer for an image, and leaves nothing on the tape.
func Classify(t *Tape, m Model, img image.Image) (Prediction, error) {
	defer t.Rewind(t.Mark())
	logits, err := logitsFor(t, m, img)
	if err != nil {
		return Prediction{Label: -1}, err
	}
	return m.Info().Predict(logits)
}

// ClassifyTop is Classify for the k likeliest classes.
func ClassifyTop(t *Tape, m Model, img image.Image, k int) ([]Prediction, error) {
	defer t.Rewind(t.Mark())
	logits, err := logitsFor(t, m, img)
	if err != nil {
		return nil, err
	}
	return m.Info().Top(logits, k)
}

func logitsFor(t *Tape, m Model, img image.Image) ([]float32, error) {
	logits := m.Forward(t, t.Input(img, m.Info().Preprocess), Probe{})
	return logits.Data, t.Err()
}
