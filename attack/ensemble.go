package attack

import (
	"context"
	"errors"
	"math"
	"strings"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// ensembleSteps returns 20 steps with momentum and diverse inputs.
func ensembleSteps(eps float32) PGD {
	p := NewDIFGSM(eps)
	p.Steps, p.Step, p.Momentum, p.Diversity = 20, eps/8, 1, 0.7
	return p
}

// Ensemble returns a model whose logits are the mean of its members', for use in a [Transfer]: what fools them all is
// more likely to fool another model (Liu et al., 2017). It reads an image as the first member does, and shows no inner
// activations. In its gradient every member has the same say.
func Ensemble(members ...nn.Model) (nn.Model, error) {
	if len(members) == 0 {
		return nil, errors.New("an ensemble needs a model")
	}
	for _, m := range members {
		if err := CheckSurrogate(members[0], m); err != nil {
			return nil, err
		}
	}
	first := members[0].Info()
	id := setting.Identity("ensemble", struct{ Members []nn.Model }{members})
	return ensemble{members, nn.Info{ID: id, Precision: first.Precision, Preprocess: first.Preprocess, Classes: first.Classes}}, nil
}

type ensemble struct {
	members []nn.Model
	info    nn.Info
}

func (e ensemble) Info() nn.Info { return e.info }

func (e ensemble) Forward(t *nn.Tape, x nn.Tensor, _ nn.Probe) nn.Tensor {
	sum := t.Zeros(x.Dim(0), len(e.info.Classes))
	for _, m := range e.members {
		input := t.Preprocess(evenGradient(t, x), squashed(m.Info().Preprocess))
		sum = t.Add(sum, m.Forward(t, input, nn.Probe{}))
	}
	return t.Scale(sum, 1/float32(len(e.members)))
}

// evenGradient returns x, but scales each image's gradient to a length of one on its way back. Members' gradients differ
// in length many times over, and the longest would decide alone.
func evenGradient(t *nn.Tape, x nn.Tensor) nn.Tensor {
	return t.Custom(x.Detach(), func(grad []float32, into [][]float32) {
		n := len(grad) / x.Dim(0)
		for lo := 0; lo < len(grad); lo += n {
			own := grad[lo : lo+n]
			addScaled(into[0][lo:lo+n], own, 1, math.Sqrt(dot(own, own)))
		}
	}, x)
}

// ensembleRecipe is the keys of transfer from an ensemble.
type ensembleRecipe struct {
	ascent
	Members string `key:"members" help:"the models of an ensemble, with a + between them"`
}

func ensembleOf(linf float32, members ...string) func() *Choice {
	return Direct(func() *Choice {
		return Built(&ensembleRecipe{ascent{published: ensembleSteps, linf: linf}, strings.Join(members, "+")})
	})
}

// Build leaves out a member that is the judging model itself, with which the attack would be no transfer.
func (r ensembleRecipe) Build(ctx context.Context, e Env) (Attack, error) {
	var members []nn.Model
	for name := range strings.SplitSeq(r.Members, "+") {
		m, err := e.surrogate(ctx, strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		if id := m.Info().ID; id == "" || id != e.Model.Info().ID {
			members = append(members, m)
		}
	}
	if len(members) == 0 {
		return nil, errors.New("an ensemble needs a member that isn't the model itself")
	}
	surrogate, err := Ensemble(members...)
	if err != nil {
		return nil, err
	}
	a, err := r.ascent.Build(ctx, e)
	return Transfer{a, surrogate}, err
}
