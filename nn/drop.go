package nn

import (
	"errors"
	"fmt"
)

// ErrCannotDrop means that Probe.Keep was given to a model that must see every patch.
var ErrCannotDrop = errors.New("the model can't run on a subset of its patches")

// Drop applies p.Keep to a model's embedded tokens, [B, prefix + patches, width], and clears it. A model that never calls
// Drop fails at its first Tap.
func (p *Probe) Drop(t *Tape, tokens Tensor, prefix int) Tensor {
	keep := p.Keep
	if keep == nil {
		return tokens
	}
	p.Keep = nil
	images, length := tokens.Dim(0), tokens.Dim(1)
	if err := checkKept(keep, images, length-prefix); err != nil {
		t.Fail(err)
		return tokens
	}
	kept := prefix + len(keep[0])
	rows := t.Ints(len(keep) * kept)[:0]
	for i, patches := range keep {
		first := i % images * length
		for token := range prefix {
			rows = append(rows, first+token)
		}
		for _, patch := range patches {
			rows = append(rows, first+prefix+patch)
		}
	}
	return t.Gather(tokens, rows).Reshape(len(keep), kept, tokens.Dim(2))
}

func checkKept(keep [][]int, images, patches int) error {
	if len(keep) == 0 || images > 1 && len(keep) != images {
		return fmt.Errorf("there are %d lists of patches to keep for %d images", len(keep), images)
	}
	for _, list := range keep {
		if len(list) == 0 || len(list) != len(keep[0]) {
			return errors.New("the lists of patches to keep must have one length, and not be empty")
		}
		for _, patch := range list {
			if patch < 0 || patch >= patches {
				return fmt.Errorf("there is no patch %d to keep: the model has %d", patch, patches)
			}
		}
	}
	return nil
}
