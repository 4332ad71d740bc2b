package train

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
)

// Classifier fine-tunes every weight of a model, on adversarial images if o.Eps is set. A model whose classes are not
// the data's, or that is multi-label, first gets a head as Head fits it, since the gradients of an untrained one would
// spoil the features.
func Classifier(ctx context.Context, start nn.Model, d Data, o Options) (Model, error) {
	if err := cmp.Or(o.Validate(), checkLabels(d.Train, d.Classes)); err != nil {
		return nil, err
	}
	data, err := d.fingerprint(ctx, o.Pass)
	if err != nil {
		return nil, err
	}
	var h *nn.LinearHead
	if own := start.Info(); slices.Equal(own.Classes, d.Classes) && !own.MultiLabel {
		err = checkNumbering(ctx, start, d.Train, o)
	} else {
		h, err = fitHead(ctx, start, d, o.firstHead())
	}
	if err != nil {
		return nil, err
	}
	m, err := models.Copy(ctx, start, h, o.trainable())
	if err != nil {
		return nil, err
	}
	info := m.Info()
	o.Data += fmt.Sprintf("images %s, model %s, %s, eps %g in %d steps",
		data, info.ID, geometry(info.Preprocess), o.Eps, o.Steps)

	attacker := nn.NewTape(ctx)
	err = nn.Fit(ctx, m.Params(), len(d.Train), func(t *nn.Tape, items []int) nn.Tensor {
		x, labels := inputs(t, d.Train, items, info.Preprocess)
		if o.Eps > 0 {
			x = attacked(t, attacker, pgd(o.Eps, o.Steps), m, x, labels)
		}
		return nn.CrossEntropyLoss(t, m, x, labels)
	}, o.FitOptions)
	if err != nil {
		return nil, err
	}
	return models.Copy(ctx, m, nil, exact)
}

// attacked returns a batch after an attack. That runs on a tape of its own, on which the weights aren't tracked, so
// its passes skip their gradients.
func attacked(t, attacker *nn.Tape, a attack.PGD, m nn.Model, clean nn.Tensor, labels []int) nn.Tensor {
	if t.Err() != nil {
		return clean
	}
	x := t.Empty(clean.Shape()...)
	attacker.Reset(t.Context())
	attacker.Seed(nn.SeedFor(t.Rand().Uint64(), "attack"))
	t.Fail(a.Perturb(attacker, x, m, clean, labels))
	return x
}

// pgd can cross the whole budget from any start (Madry et al., 2018). A single step is that of Wong et al. (2020).
func pgd(eps float32, steps int) attack.PGD {
	return attack.PGD{Eps: eps, Step: 2.5 * eps / float32(max(steps, 2)), Steps: steps, RandomStart: true}
}
