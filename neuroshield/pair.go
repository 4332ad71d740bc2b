package neuroshield

import (
	"errors"
	"fmt"
	"image"
	"iter"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/defence"
	"github.com/vitshield/vitshield/nn"
)

// A Pair is an image and an attacked version of it.
type Pair struct {
	// Name is for errors.
	Name               string
	Clean, Adversarial image.Image
	// Target, which only Analyze reads, is the image that the attack imitated, or nil.
	Target image.Image
	// Label is the true label, or −1 for the bare model's answer to Clean. Only accuracy depends on it: fitting needs no labels.
	Label int
}

// ErrNoPairs means that a stream of pairs was empty.
var ErrNoPairs = errors.New("no pairs of clean and adversarial images")

// MakePair attacks an image, as [attack.Run] does. With [attack.IGO] the pair has a Target.
func MakePair(t *nn.Tape, a attack.Attack, m nn.Model, img image.Image, label int, at attack.At) (Pair, error) {
	pair := Pair{Clean: img, Label: label}
	if igo, ok := a.(attack.IGO); ok {
		var err error
		if pair.Target, err = pickTarget(t, igo, m, img, label); err != nil {
			return Pair{}, err
		}
		igo.Targets = []func() (image.Image, error){func() (image.Image, error) { return pair.Target, nil }}
		a = igo
	}
	result, err := attack.Run(t, a, m, img, label, at)
	if err != nil {
		return Pair{}, err
	}
	pair.Adversarial, pair.Label = result.Image, result.Label
	return pair, nil
}

// pickTarget draws one of the attack's targets that is of another class than the image.
func pickTarget(t *nn.Tape, igo attack.IGO, m nn.Model, img image.Image, label int) (_ image.Image, err error) {
	classify := defence.Of(m)
	if label < 0 {
		if label, err = classify(t, img); err != nil {
			return nil, err
		}
	}
	for _, i := range t.Rand().Perm(len(igo.Targets)) {
		target, err := igo.Targets[i]()
		if err != nil {
			return nil, err
		}
		if other, err := classify(t, target); err != nil || other != label {
			return target, err
		}
	}
	return nil, errors.New("IGO has no target image of another class")
}

// eachPair calls visit until the first error, and counts the pairs. Having none is an error.
func eachPair(pairs iter.Seq2[Pair, error], visit func(Pair) error) (n int, err error) {
	for pair, err := range pairs {
		if err != nil {
			return n, err
		}
		n++
		if err := visit(pair); err != nil {
			return n, fmt.Errorf("%s: %w", pair.name(n), err)
		}
	}
	if n == 0 {
		return 0, ErrNoPairs
	}
	return n, nil
}

func (p Pair) name(number int) string {
	if p.Name == "" {
		return fmt.Sprint("pair ", number)
	}
	return p.Name
}
