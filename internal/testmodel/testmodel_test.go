package testmodel

import (
	"math"
	"testing"

	"github.com/vitshield/vitshield/nn"
)

func TestLabelsDependOnTheImageAndYieldToPGD(t *testing.T) {
	m, tape, images := NewViT(), nn.NewTape(t.Context()), Images(40, 1)
	labels, fooled := map[int]int{}, 0
	for _, img := range images {
		tape.Reset(t.Context())
		x := tape.Input(img, m.Info().Preprocess)
		label := nn.Argmax(m.Forward(tape, x, nn.Probe{}).Data)
		labels[label]++
		for range 8 {
			watched := tape.Watch(tape.Clone(x))
			if err := tape.Backward(nn.CrossEntropyLoss(tape, m, watched, []int{label})); err != nil {
				t.Fatal(err)
			}
			for i, g := range tape.Grad(watched).Data {
				x.Data[i] += float32(math.Copysign(1.0/255, float64(g)))
			}
		}
		if nn.Argmax(m.Forward(tape, x, nn.Probe{}).Data) != label {
			fooled++
		}
	}
	t.Log(labels, fooled)
	if len(labels) < 5 || fooled < 36 {
		t.Errorf("%d images got the labels %v, and 8/255 fooled %d", len(images), labels, fooled)
	}
}
