package baseline

import (
	"cmp"
	"fmt"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// ReconstructionLoss scores the mean absolute difference between an image and its second views, as MagNet does.
type ReconstructionLoss struct {
	View detect.Restorer
	// Key, if set, replaces the name "reconstruction".
	Key string
}

// Name implements detect.Detector.
func (d ReconstructionLoss) Name() string { return cmp.Or(d.Key, "reconstruction") }

func (d ReconstructionLoss) String() string { return "mean absolute error, " + describe(d.View) }

// Score implements detect.Detector.
func (d ReconstructionLoss) Score(e *detect.Evidence) nn.Tensor {
	t := e.Tape
	// Going through the evidence shares the view with other detectors, at the price of one block.
	difference := t.Sub(flat(e.View(d.View, 1).Image), flat(e.Input))
	return t.Mean(t.Mean(abs(t, difference), 1), 0)
}

// Divergence scores the Jensen–Shannon divergence between the model's probabilities for an image and for its second views, as
// MagNet does. ViTGuard tries temperatures of 10 and 40.
type Divergence struct {
	View        detect.Restorer
	Temperature float32
	// Key, if set, replaces a name such as "divergence_t10".
	Key string
}

// Name implements detect.Detector.
func (d Divergence) Name() string {
	return cmp.Or(d.Key, fmt.Sprintf("divergence_t%g", d.Temperature))
}

func (d Divergence) String() string {
	return fmt.Sprintf("temperature %g, %s", d.Temperature, describe(d.View))
}

// Score implements detect.Detector.
func (d Divergence) Score(e *detect.Evidence) nn.Tensor {
	t := e.Tape
	if !(d.Temperature > 0) {
		return fail(t, fmt.Errorf("the temperature must be above zero, not %g", d.Temperature))
	}
	soften := func(r detect.Restorer) nn.Tensor {
		return t.Shift(t.Softmax(t.Scale(e.View(r, 0).Logits, 1/d.Temperature)), 1e-12)
	}
	q := soften(d.View)
	p := t.Repeat(soften(nil), q.Dim(0))
	// At a high temperature p and q nearly agree, and in this form the rounding of their ratio cancels to first order.
	r := t.Div(t.Sub(p, q), t.Add(p, q))
	up, down := t.Shift(t.Clamp(r, -1+1e-7, 1), 1), t.Shift(t.Clamp(t.Scale(r, -1), -1+1e-7, 1), 1)
	terms := t.Add(t.Sub(t.Mul(up, t.Log(up)), t.Shift(up, -1)), t.Sub(t.Mul(down, t.Log(down)), t.Shift(down, -1)))
	return t.Scale(t.Mean(t.Dot(terms, t.Add(p, q)), 0), 0.25)
}

// probabilityChange returns the largest L1 distance between the probabilities for the image and for one of its second views.
func probabilityChange(e *detect.Evidence, r detect.Restorer) nn.Tensor {
	t, original := e.Tape, e.Tape.Softmax(e.View(nil, 0).Logits)
	change := t.Sum(abs(t, t.Sub(t.Softmax(e.View(r, 0).Logits), original)), 1)
	largest := nn.Argmax(change.Data)
	return t.Slice(change, 0, largest, largest+1)
}

// describe names a restorer as package detect does, with an MAE's weights and settings.
func describe(r detect.Restorer) string { return detect.CLSAngle{View: r}.String() }

func flat(x nn.Tensor) nn.Tensor { return x.Reshape(x.Dim(0), len(x.Data)/x.Dim(0)) }

func abs(t *nn.Tape, x nn.Tensor) nn.Tensor { return t.Sub(t.Scale(t.ReLU(x), 2), x) }

// fail fails the tape, and returns a stand-in for a score.
func fail(t *nn.Tape, err error) nn.Tensor {
	t.Fail(err)
	return t.Zeros(1)
}
