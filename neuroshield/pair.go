package neuroshield

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"iter"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/internal/work"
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

	work work.Folder // where a Source has the results for its pairs kept
}

// ErrNoPairs means that a stream of pairs was empty.
var ErrNoPairs = errors.New("no pairs of clean and adversarial images")

// MakePair attacks an image, as [attack.Run] does. With [attack.IGO] the pair has a Target.
func MakePair(t *nn.Tape, a attack.Attack, m nn.Model, img image.Image, label int, at attack.At) (Pair, error) {
	result, err := attack.Run(t, a, m, img, label, at)
	if err != nil {
		return Pair{}, err
	}
	return Pair{Clean: img, Adversarial: result.Image, Target: result.Imitated, Label: result.Label}, nil
}

// named gives each pair a name. A stream without pairs ends with ErrNoPairs.
func named(pairs iter.Seq2[Pair, error]) iter.Seq2[Pair, error] {
	return func(yield func(Pair, error) bool) {
		n := 0
		for pair, err := range pairs {
			n++
			pair.Name = cmp.Or(pair.Name, fmt.Sprint("pair ", n))
			if !yield(pair, err) {
				return
			}
		}
		if n == 0 {
			yield(Pair{}, ErrNoPairs)
		}
	}
}

// eachPair calls visit until the first error, and counts the pairs.
func eachPair(pairs iter.Seq2[Pair, error], visit func(Pair) error) (n int, err error) {
	for pair, err := range named(pairs) {
		if err != nil {
			return n, err
		}
		n++
		if err := visit(pair); err != nil {
			return n, fmt.Errorf("%s: %w", pair.Name, err)
		}
	}
	return n, nil
}
