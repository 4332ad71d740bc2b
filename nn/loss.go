package nn

import (
	"math"
	"slices"
)

// A Loss gives one value for each image of x, shape [B], given the labels y. Training lowers it; attacks raise it.
type Loss func(t *Tape, m Model, x Tensor, y []int) Tensor

// CrossEntropyLoss is the Loss of plain classification.
func CrossEntropyLoss(t *Tape, m Model, x Tensor, y []int) Tensor {
	return t.CrossEntropy(m.Forward(t, x, Probe{}), y)
}

type crossEntropyOp struct {
	logits Tensor
	labels []int
}

// CrossEntropy returns −log softmax(logits)[label] for each row of logits: [B, classes] gives [B].
func (t *Tape) CrossEntropy(logits Tensor, labels []int) Tensor {
	mustFit(logits.shape.rank == 2 && logits.Dim(0) == len(labels), "CrossEntropy", logits.shape, shapeOf(len(labels)))
	y := t.Empty(len(labels))
	for i, label := range labels {
		y.Data[i] = float32(logSumExp(logits.Item(i)) - float64(logits.Item(i)[label]))
	}
	if !logits.Tracked() {
		return y
	}
	pin(logits)
	return t.track(y, hold(t, crossEntropyOp{logits, t.copyInts(labels)}))
}

func (o *crossEntropyOp) backward(t *Tape, grad []float32) {
	dx := matrixOf(t.gradientFor(o.logits), o.logits.Dim(1))
	for i, label := range o.labels {
		// The label's slope is minus the sum of the others: p − 1 would round to zero for a confident model, and stall an attack.
		norm, others := logSumExp(o.logits.Item(i)), 0.0
		for class, z := range o.logits.Item(i) {
			if class != label {
				p := math.Exp(float64(z) - norm)
				dx.Row(i)[class] = grad[i] * float32(p)
				others += p
			}
		}
		dx.Row(i)[label] = -grad[i] * float32(others)
	}
}

func logSumExp(logits []float32) float64 {
	top, sum := float64(slices.Max(logits)), 0.0
	for _, z := range logits {
		sum += math.Exp(float64(z) - top)
	}
	return top + math.Log(sum)
}
