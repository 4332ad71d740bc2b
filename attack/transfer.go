package attack

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// Transfer runs an attack against a surrogate, in the hope that the result fools the model too, which it never consults.
// Under [AtFile] the surrogate reads the file through its own resize and crop; otherwise it gets the model's input.
type Transfer struct {
	Attack    Attack
	Surrogate nn.Model
}

// Goal returns the goal of the attack within.
func (tr Transfer) Goal() Goal { return GoalOf(tr.Attack) }

// Saving returns that of the attack within.
func (tr Transfer) Saving() Saving { return SavingOf(tr.Attack) }

// Identity names the attack and all its settings.
func (tr Transfer) Identity() string { return setting.Identity("transfer", tr) }

// Perturb implements [Attack].
func (tr Transfer) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if tr.Attack == nil || tr.Surrogate == nil {
		return errors.New("a transfer needs an attack and a surrogate")
	}
	if err := CheckSurrogate(m, tr.Surrogate); err != nil {
		return err
	}
	return tr.Attack.Perturb(t, dst, sceneOf(m).through(tr.Surrogate), x, y)
}

// CheckSurrogate returns an error unless a label means the same to both models. Checkpoints word some names differently, so it
// compares the first synonym of each class, and lets a quarter of them differ.
func CheckSurrogate(m, surrogate nn.Model) error {
	own, other := m.Info().Classes, surrogate.Info().Classes
	if len(own) != len(other) {
		return fmt.Errorf("the surrogate has %d classes and the model %d: it must be trained on the same ones", len(other), len(own))
	}
	var differing []int
	for i := range own {
		if a, b := shortName(own[i], i), shortName(other[i], i); a != "" && b != "" && a != b {
			differing = append(differing, i)
		}
	}
	if 4*len(differing) > len(own) {
		i := differing[0]
		return fmt.Errorf("the surrogate has other classes than the model: class %d is %q in one and %q in the other", i, other[i], own[i])
	}
	return nil
}

// shortName returns a class's first synonym, or nothing for a placeholder.
func shortName(name string, class int) string {
	name, _, _ = strings.Cut(strings.ToLower(strings.ReplaceAll(name, "_", " ")), ",")
	if strings.TrimPrefix(name, "label ") == fmt.Sprint(class) {
		return ""
	}
	return name
}

// NewSGM returns the Skip Gradient Method (Wu et al., 2020): ten steps of an eighth of eps on [SkipGradient] at 0.5. Its paper's
// budget is 16/255.
func NewSGM(eps float32) PGD {
	return PGD{Eps: eps, Step: eps / 8, Steps: 10, Objective: SkipGradient(0.5)}
}

// SkipGradient is the cross-entropy, with the gradient of each residual branch multiplied by this factor, so that more of it
// comes through the skip connections. As in its authors' code, the first block of each stage of a ResNet is left alone. In a
// transformer it scales attention and the MLP.
type SkipGradient float32

// Identity implements [Objective].
func (gamma SkipGradient) Identity() string { return fmt.Sprint("skip-gradient ", float32(gamma)) }

// Loss implements [Objective].
func (gamma SkipGradient) Loss(t *nn.Tape, m nn.Model, x nn.Tensor, y []int) nn.Tensor {
	const branches = nn.Branch | nn.Proj | nn.FC2
	if info := m.Info(); info.Sites&branches == 0 || info.ReadOnly {
		t.Fail(errors.New("SGM needs a surrogate whose residual branches can be hooked"))
		return t.Zeros(len(y))
	}
	var stage []int // a stage's branches share a shape
	hook := nn.HookFunc(branches, func(t *nn.Tape, s nn.Site, x nn.Tensor) nn.Tensor {
		if s.Kind == nn.Branch && !slices.Equal(stage, x.Shape()) {
			stage = x.Shape()
			return x
		}
		return t.ScaleGrad(x, float32(gamma))
	})
	return crossEntropy(t, m.Forward(t, x, nn.Probe{Hook: hook}), y)
}

// NewSE returns the Self-Ensemble attack (Naseer et al., 2022): ten steps of a quarter of eps on [SelfEnsemble].
// ViTGuard takes 50 steps of a fiftieth, which leave most of the budget unused and transfer far less.
func NewSE(eps float32) PGD {
	return PGD{Eps: eps, Step: eps / 4, Steps: 10, Objective: SelfEnsemble{}}
}

// SelfEnsemble applies a transformer's head to the output of every block, and adds the cross-entropies.
type SelfEnsemble struct{}

// Identity implements [Objective].
func (SelfEnsemble) Identity() string { return "self-ensemble" }

// Loss implements [Objective].
func (SelfEnsemble) Loss(t *nn.Tape, m nn.Model, x nn.Tensor, y []int) nn.Tensor {
	return ensembleLoss(t, m, x, y, func(_ int, tokens nn.Tensor) nn.Tensor { return tokens })
}

var errNoExits = errors.New("Self-Ensemble and Token Refinement need a transformer with a classifier head as their surrogate")

func hasExits(info nn.Info) bool {
	return info.Head != nil && info.Sites&nn.Block != 0 && len(info.Classes) > 0
}

// ensembleLoss adds the cross-entropy of every early exit, whose normalised tokens pass through refine, to the model's own.
func ensembleLoss(t *nn.Tape, m nn.Model, x nn.Tensor, y []int, refine func(layer int, tokens nn.Tensor) nn.Tensor) nn.Tensor {
	info := m.Info()
	if !hasExits(info) {
		t.Fail(errNoExits)
		return t.Zeros(len(y))
	}
	trace := t.Trace(nn.Block)
	trace.Need = nn.PrefixTokens
	loss := crossEntropy(t, m.Forward(t, x, nn.Probe{Hook: trace}), y)
	for layer := 0; layer < info.Layers-1 && t.Err() == nil; layer++ {
		if info.PrefixAt(layer) == info.Tokens.Prefix { // CaiT's early blocks have no class token to read
			tokens := refine(layer, info.Head.Norm(t, trace.At(nn.Block, layer)))
			loss = t.Add(loss, crossEntropy(t, info.Head.Classify(t, tokens), y))
		}
	}
	return loss
}
