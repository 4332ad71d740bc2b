package attack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// IGO is the iterative gradient optimisation that NeuroShield is fitted against. It changes an image until its features, those
// that the classifier reads, match the features of an image of another class. It has no budget.
type IGO struct {
	// Targets opens the images that may be imitated. The attack picks at random among those that the model puts in another
	// class than the true one.
	Targets Photos
	// Adam replaces the paper's plain descent, and needs a far smaller Rate. A plain Rate is raised in proportion on a file with
	// more pixels than the model sees, since each gets less of the gradient.
	Adam  bool
	Rate  float32
	Steps int
	// The attack stops once the features' cosine has reached Cosine and their squared distance has fallen to SquaredDistance.
	Cosine, SquaredDistance float32
}

// NewIGO returns the paper's plain descent: up to 2,000 steps towards a cosine of 0.97 and a squared distance of 36. The paper's
// rate of 0.1 is for pixels divided by a deviation of 0.5, and is 0.025 here.
func NewIGO(targets ...func() (image.Image, error)) IGO {
	return IGO{Targets: targets, Rate: 0.025, Steps: 2000, Cosine: 0.97, SquaredDistance: 36}
}

// WithAdam returns g with Adam, at a rate of 0.005.
func (g IGO) WithAdam() IGO {
	g.Adam, g.Rate = true, 0.005
	return g
}

// igoRecipe is the keys of IGO.
type igoRecipe struct {
	Steps       int     `key:"steps" min:"1"`
	Rate        float32 `key:"step"`
	Optimizer   string  `key:"optimizer" help:"igo's optimiser: plain or adam" oneof:"plain adam"`
	TargetImage string  `key:"target-image" help:"an image to imitate, or a folder to pick from, in place of built-in photos"`
}

func (r igoRecipe) Build(_ context.Context, e Env) (Attack, error) {
	targets, err := e.photosAt(r.TargetImage)
	if err != nil {
		return nil, fmt.Errorf("target-image: %w", err)
	}
	g := NewIGO(targets...)
	if r.Optimizer == "adam" {
		g = g.WithAdam()
	}
	g.Steps = cmp.Or(r.Steps, g.Steps)
	g.Rate = cmp.Or(r.Rate, g.Rate)
	return g, nil
}

// Identity names the attack and all its settings.
func (g IGO) Identity() string { return setting.Identity("igo", g) }

// Perturb implements [Attack].
func (g IGO) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if m.Info().Sites&nn.Pooled == 0 {
		return errors.New("IGO needs the model's pooled features, which this model doesn't show")
	}
	if err := errors.Join(positive("the rate", g.Rate), positive("the number of steps", g.Steps)); err != nil {
		return err
	}
	return eachImage(t, dst, m, x, y, g.imitate)
}

// features returns what the classifier reads, and its logits.
func features(t *nn.Tape, m nn.Model, input nn.Tensor) (pooled, logits nn.Tensor) {
	trace := t.Trace(nn.Pooled)
	logits = m.Forward(t, input, nn.Probe{Hook: trace})
	return trace.At(nn.Pooled, 0), logits
}

// pick returns the features of a target of another class.
func (g IGO) pick(j job) (nn.Tensor, error) {
	t := j.t
	for _, i := range t.Rand().Perm(len(g.Targets)) {
		img, err := g.Targets[i]()
		if err != nil {
			return nn.Tensor{}, fmt.Errorf("the target image: %w", err)
		}
		mark := t.Mark()
		pooled, logits := features(t, j.model, t.Input(img, j.model.Info().Preprocess))
		if p, err := j.predict(t, logits); err != nil || p.Label != j.label {
			j.imitated = img
			return pooled, err
		}
		t.Rewind(mark)
	}
	return nn.Tensor{}, fmt.Errorf("IGO needs a target image of another class than %q, and has none", j.info.ClassName(j.label))
}

func (g IGO) imitate(j job) error {
	target, err := g.pick(j)
	if err != nil {
		return err
	}
	t, rate := j.t, g.Rate*j.density(j.adv)
	d := descent{values: j.adv.Data, steps: g.Steps, pixels: true}
	if d.update = func(values, grad []float32, _ int) { addScaled(values, grad, -rate, 1) }; g.Adam {
		d.update = adam(t, len(d.values), constant(g.Rate))
	}
	d.gradient = func(step int, slope *slopes) ([]float32, error) {
		if step == g.Steps {
			return nil, nil
		}
		watched := t.Watch(j.adv)
		own, logits := features(t, j.model, j.exactInput(t, watched))
		difference := t.Sub(own, target)
		squares := t.Dot(difference, difference)
		// Close features can still give the true label, when the target lies near a boundary.
		if t.Cosine(own, target).Data[0] >= g.Cosine && squares.Data[0] <= g.SquaredDistance && nn.Argmax(logits.Data) != j.label {
			return nil, nil
		}
		grad, err := slope.of(t, t.Scale(squares, 1/float32(len(target.Data))), watched)
		return grad.Data, err
	}
	return j.descend(d)
}
