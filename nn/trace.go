package nn

import "fmt"

// A Trace is a hook that keeps the activations of one pass, and their gradients. It dies with its tensors.
type Trace struct {
	// Need is AllTokens unless it is lowered to PrefixTokens, which saves most of the last block.
	Need Need

	kinds   Kind
	tensors map[Site]Tensor
}

// Trace returns a hook that keeps every site of the given kinds.
func (t *Tape) Trace(kinds Kind) *Trace {
	tr := borrow[Trace](t)
	if tr.tensors == nil {
		tr.tensors = map[Site]Tensor{}
	}
	clear(tr.tensors)
	tr.Need, tr.kinds = AllTokens, kinds
	return tr
}

// Needs implements Hook.
func (tr *Trace) Needs(s Site) Need {
	if tr.kinds&s.Kind == 0 {
		return Nothing
	}
	return tr.Need
}

// Tap implements Hook.
func (tr *Trace) Tap(t *Tape, s Site, x Tensor) Tensor {
	tr.tensors[s] = t.Keep(x)
	return x
}

// At returns the activation of one kind at a layer. It panics if the pass didn't tap that site: see Info.Sites.
func (tr *Trace) At(kind Kind, layer int) Tensor {
	x, ok := tr.tensors[Site{kind, layer}]
	if !ok {
		panic(fmt.Sprintf("nn: %v of layer %d was not traced", kind, layer))
	}
	return x
}
