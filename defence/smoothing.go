package defence

import (
	"fmt"
	"image"
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"

	"github.com/vitshield/vitshield/nn"
)

// Smoothing is randomized smoothing (Cohen et al., 2019): the answer is the class that a model most often gives the image under
// Gaussian noise. The noise is added to the model's input, after the resize and crop, and isn't clipped. It comes from the tape.
type Smoothing struct {
	// Sigma is the noise's deviation, in [0,1] pixel units.
	Sigma float64
	// Draws is the number of passes that a prediction or a bound rests on.
	Draws int
	// Alpha bounds the chance that an answer or a radius is wrong.
	Alpha float64
}

// DefaultSmoothing returns σ = 0.25, 1,000 draws and α = 0.001.
func DefaultSmoothing() Smoothing { return Smoothing{Sigma: 0.25, Draws: 1000, Alpha: 0.001} }

// Validate returns an error if a setting is out of range, or if the draws are so few that every answer would be Abstain.
func (s Smoothing) Validate() error {
	if !(s.Sigma > 0 && s.Sigma <= 10) || !(s.Alpha > 0 && s.Alpha < 0.5) {
		return fmt.Errorf("smoothing with σ = %v and α = %v: σ is in pixel units, above 0 and up to 10, and α is between 0 and 0.5", s.Sigma, s.Alpha)
	}
	if fewest := int(math.Ceil(1 - math.Log2(s.Alpha))); s.Draws < fewest {
		return fmt.Errorf("smoothing with %d draws would always abstain at α = %v: give %d or more", s.Draws, s.Alpha, fewest)
	}
	return nil
}

// Defence returns Predict for one model.
func (s Smoothing) Defence(m nn.Model) Defence {
	return func(t *nn.Tape, img image.Image) (int, error) { return s.Predict(t, m, img) }
}

// Predict returns the smoothed model's label, or Abstain unless a two-sided binomial test separates the two commonest classes.
func (s Smoothing) Predict(t *nn.Tape, m nn.Model, img image.Image) (int, error) {
	votes, err := s.vote(t, m, img, s.Draws)
	if err != nil {
		return Abstain, err
	}
	label := commonest(votes)
	first := votes[label]
	votes[label] = 0
	if binomialTest(first, slices.Max(votes)) > s.Alpha {
		return Abstain, nil
	}
	return label, nil
}

// A Certificate says that the smoothed model gives Label to every input within an L2 distance of Radius, in [0,1] units of the
// model's input. Beside Abstain, the radius is zero.
type Certificate struct {
	Label  int     `json:"label"`
	Radius float64 `json:"radius"`
}

// Certify chooses a class with a tenth as many draws again, at most 100, and then bounds its probability with Draws fresh ones.
func (s Smoothing) Certify(t *nn.Tape, m nn.Model, img image.Image) (Certificate, error) {
	none := Certificate{Label: Abstain}
	votes, err := s.vote(t, m, img, min(100, (s.Draws+9)/10))
	if err != nil {
		return none, err
	}
	label := commonest(votes)
	if votes, err = s.vote(t, m, img, s.Draws); err != nil {
		return none, err
	}
	bound := lowerBound(votes[label], s.Draws, s.Alpha)
	if bound <= 0.5 {
		return none, nil
	}
	return Certificate{label, s.Sigma * mathext.NormalQuantile(bound)}, nil
}

// vote counts the model's answers for noisy copies of an image.
func (s Smoothing) vote(t *nn.Tape, m nn.Model, img image.Image, draws int) ([]int, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	defer t.Rewind(t.Mark())
	info := m.Info()
	x, votes := t.Input(img, info.Preprocess), make([]int, len(info.Classes))
	for range draws {
		mark := t.Mark()
		noisy, random := t.Clone(x), t.Rand()
		for i := range noisy.Data {
			noisy.Data[i] += float32(s.Sigma * random.NormFloat64())
		}
		logits := m.Forward(t, noisy, nn.Probe{})
		if err := t.Err(); err != nil {
			return nil, err
		}
		p, err := info.Predict(logits.Data)
		if err != nil {
			return nil, err
		}
		votes[p.Label]++
		t.Rewind(mark)
	}
	return votes, nil
}

func commonest(votes []int) int { return slices.Index(votes, slices.Max(votes)) }

// binomialTest returns the two-sided p-value of counts first ≥ second under equal chances.
func binomialTest(first, second int) float64 {
	return min(1, 2*mathext.RegIncBeta(float64(first), float64(second+1), 0.5))
}

// lowerBound is the one-sided Clopper–Pearson bound on a probability.
func lowerBound(hits, draws int, alpha float64) float64 {
	if hits == 0 {
		return 0
	}
	return mathext.InvRegIncBeta(float64(hits), float64(draws-hits+1), alpha)
}
