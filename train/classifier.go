package train

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
)

// Classifier fine-tunes every weight of a model, on adversarial images if o.Eps is set. A model whose classes are not the data's
// first gets a head as Head fits it, since the gradients of an untrained one would spoil the features.
func Classifier(ctx context.Context, start nn.Model, d Data, o Options) (Model, error) {
	if err := cmp.Or(o.Validate(), checkLabels(d.Train, d.Classes)); err != nil {
		return nil, err
	}
	data, err := d.fingerprint(ctx, o.Pass)
	if err != nil {
		return nil, err
	}
	var h *nn.LinearHead
	if !slices.Equal(start.Info().Classes, d.Classes) {
		first := DefaultHeadOptions()
		first.Precision, first.Pass, first.Seed = o.Precision, o.Pass, o.Seed
		if h, err = fitHead(ctx, start, d, first); err != nil {
			return nil, err
		}
	}
	m, err := models.Copy(ctx, start, h, o.trainable())
	if err != nil {
		return nil, err
	}
	info := m.Info()
	o.Data += fmt.Sprintf("images %s, model %s, %+v, eps %g in %d steps", data, info.ID, info.Preprocess, o.Eps, o.Steps)

	// The attack has a tape of its own, on which the weights aren't tracked, so its passes skip their gradients.
	attacker := nn.NewTape(ctx)
	err = nn.Fit(ctx, m.Params(), len(d.Train), func(t *nn.Tape, items []int) nn.Tensor {
		x, labels := inputs(t, d.Train, items, info.Preprocess)
		if o.Eps > 0 && t.Err() == nil {
			clean := x
			x = t.Empty(clean.Shape()...)
			attacker.Reset(ctx)
			attacker.Seed(nn.SeedFor(t.Rand().Uint64(), "attack"))
			t.Fail(pgd(o.Eps, o.Steps).Perturb(attacker, x, m, clean, labels))
		}
		return nn.CrossEntropyLoss(t, m, x, labels)
	}, o.FitOptions)
	if err != nil {
		return nil, err
	}
	return models.Copy(ctx, m, nil, exact)
}

// pgd can cross the whole budget from any start (Madry et al., 2018). A single step is that of Wong et al. (2020).
func pgd(eps float32, steps int) attack.PGD {
	return attack.PGD{Eps: eps, Step: 2.5 * eps / float32(max(steps, 2)), Steps: steps, RandomStart: true}
}

// TestSteps is the number of steps of PGD that Accuracy takes, however few training took.
const TestSteps = 20

// Accuracy returns the share of the samples that m labels correctly, both as they are and, unless eps is zero, after PGD within that
// L∞ budget. The attack's draws are the same on every call.
func Accuracy(ctx context.Context, m nn.Model, samples []dataset.Sample, eps float32, pass Pass) (clean, attacked float64, err error) {
	info := m.Info()
	if len(info.Classes) == 0 {
		return 0, 0, nn.ErrHeadless
	}
	if err := checkLabels(samples, info.Classes); err != nil {
		return 0, 0, err
	}
	type outcome struct{ clean, attacked bool }
	outcomes, err := eachImage(ctx, "testing", samples, pass, func(t *nn.Tape, s dataset.Sample) outcome {
		isRight := func(x nn.Tensor) bool {
			answer, err := info.Predict(m.Forward(t, x, nn.Probe{}).Data)
			t.Fail(cmp.Or(t.Err(), err))
			return answer.Label == s.Label
		}
		x := input(t, s, info.Preprocess)
		if right := isRight(x); !right || eps == 0 {
			return outcome{right, right}
		}
		adversarial := t.Clone(x)
		t.Fail(pgd(eps, TestSteps).Perturb(t, adversarial, m, x, []int{s.Label}))
		return outcome{true, isRight(adversarial)}
	})
	if err != nil {
		return 0, 0, err
	}
	for _, o := range outcomes {
		if o.clean {
			clean++
		}
		if o.attacked {
			attacked++
		}
	}
	return clean / float64(len(samples)), attacked / float64(len(samples)), nil
}
