package attack

import (
	"cmp"
	"math"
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

// Likeliest returns the one of some classes that has the largest logit.
func Likeliest(logits []float32, classes []int) int {
	return slices.MaxFunc(classes, func(a, b int) int { return cmp.Compare(logits[a], logits[b]) })
}

// gapBetween returns how far one image's logit for class a is above that for class b, shape [1].
func gapBetween(t *nn.Tape, logits nn.Tensor, a, b int) nn.Tensor {
	return t.Sub(t.Index(logits, 1, a), t.Index(logits, 1, b))
}

// Lead returns how far one image's logit for its label is above its [Rival]'s, shape [1]. It is negative once the model is wrong.
func Lead(t *nn.Tape, logits nn.Tensor, label int) nn.Tensor {
	return gapBetween(t, logits, label, Rival(logits.Data, label))
}

// crossEntropy is the cross-entropy of each row until its label leads by sureLead, and a straight line from there on.
// Its gradient points as that of the cross-entropy does, but doesn't vanish however confident the model is.
func crossEntropy(t *nn.Tape, logits nn.Tensor, labels []int) nn.Tensor {
	const sureLead = 12
	lowering, rest := t.Zeros(logits.Shape()...), t.Zeros(len(labels))
	for i := 0; i < len(labels) && logits.Dim(1) > 1 && t.Err() == nil; i++ {
		row, label := logits.Item(i), labels[i]
		if excess := row[label] - row[Rival(row, label)] - sureLead; excess > 0 {
			lowering.Item(i)[label] = excess
			rest.Data[i] = excess * float32(math.Exp(-sureLead))
		}
	}
	return t.Sub(t.CrossEntropy(t.Sub(logits, lowering), labels), rest)
}

func plainLoss(t *nn.Tape, m nn.Model, x nn.Tensor, y []int) nn.Tensor {
	return crossEntropy(t, m.Forward(t, x, nn.Probe{}), y)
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
