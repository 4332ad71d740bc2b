package nn_test

import (
	"context"
	"fmt"
	"log"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vitshieldtest"
)

// One pass gives the gradient of the loss for the pixels, and for any activation that a trace keeps.
func Example() {
	model, t := vitshieldtest.Model(), nn.NewTape(context.Background())
	x := t.Watch(t.Input(vitshieldtest.Images(1, 1)[0], model.Info().Preprocess))
	trace := t.Trace(nn.Probs)
	logits := model.Forward(t, x, nn.Probe{Hook: trace})
	if err := t.Backward(t.CrossEntropy(logits, []int{3})); err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.Grad(x).Shape(), t.Grad(trace.At(nn.Probs, 0)).Shape()[2:])
	// Output: [1 32 32 3] [17 17]
}
