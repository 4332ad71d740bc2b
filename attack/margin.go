package attack

import (
	"cmp"
	"slices"

	"github.com/vitshield/vitshield/nn"
)

// Rival returns the class, other than the label, with the largest logit.
func Rival(logits []float32, label int) int {
	best := -1
	for class, z := range logits {
		if class != label && (best < 0 || z > logits[best]) {
			best = class
		}
	}
	return best
}

// gapBetween returns how far one image's logit for class a is above that for class b, shape [1].
func gapBetween(t *nn.Tape, logits nn.Tensor, a, b int) nn.Tensor {
	return t.Sub(t.Index(logits, 1, a), t.Index(logits, 1, b))
}

// Lead returns how far one image's logit for its label is above its [Rival]'s, shape [1]. It is negative once the model is wrong.
func Lead(t *nn.Tape, logits nn.Tensor, label int) nn.Tensor {
	return gapBetween(t, logits, label, Rival(logits.Data, label))
}

// ranked returns the n classes with the largest logits, or all if there are fewer, the largest first.
func ranked(logits []float32, n int) []int {
	order := make([]int, len(logits))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(logits[b], logits[a]) })
	return order[:min(n, len(order))]
}
