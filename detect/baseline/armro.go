package baseline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// ARMRO (Liu et al., 2023) defends against patch attacks: it paints the five patches that get most attention in the middle block
// with the image's mean colour, and classifies again. As a detector it scores the L1 change in the probabilities. It is also the
// detect.Restorer that paints, and is differentiable for the patches that it chose.
type ARMRO struct {
	model nn.Model
	layer int
}

const maskedPatches = 5

// NewARMRO returns ARMRO for a transformer, which must be the model of the Config that it joins.
func NewARMRO(m nn.Model) (*ARMRO, error) {
	info := m.Info()
	if info.Sites&nn.Probs == 0 || info.Tokens.Patches() <= maskedPatches {
		return nil, errors.New("ARMRO needs a transformer that shows its attention, with more than five patches")
	}
	return &ARMRO{m, (info.Layers - info.Tokens.ClassLayers - 1) / 2}, nil
}

// Name implements detect.Detector.
func (*ARMRO) Name() string { return "armro" }

func (a *ARMRO) String() string {
	return fmt.Sprintf("%d patches by layer %d of %s", maskedPatches, a.layer, a.model.Info().ID)
}

// Score implements detect.Detector.
func (a *ARMRO) Score(e *detect.Evidence) nn.Tensor { return probabilityChange(e, a) }

// Predict returns the label after masking, from the pass that Score uses. ARMRO is fooled where this is wrong.
func (a *ARMRO) Predict(e *detect.Evidence) (nn.Prediction, error) {
	logits := e.View(a, 0).Logits
	if err := e.Tape.Err(); err != nil {
		return nn.Prediction{Label: -1}, err
	}
	return e.Model.Info().Predict(logits.Data)
}

// Restore implements detect.Restorer.
func (a *ARMRO) Restore(t *nn.Tape, x nn.Tensor) nn.Tensor {
	tokens, width, area := a.model.Info().Tokens, x.Dim(2), x.Dim(1)*x.Dim(2)
	from := t.Ints(area)
	for i := range from {
		from[i] = i
	}
	size := tokens.PatchSize
	for _, patch := range a.mostAttended(t, x) {
		for i := range size * size {
			from[(patch/tokens.Grid.X*size+i/size)*width+patch%tokens.Grid.X*size+i%size] = area
		}
	}
	colours := x.Reshape(area, 3)
	return t.Gather(t.Concat(0, colours, t.Mean(colours, 0).Reshape(1, 3)), from).Reshape(x.Shape()...)
}

// mostAttended needs a pass of its own, since Evidence keeps only the class token's attention.
func (a *ARMRO) mostAttended(t *nn.Tape, x nn.Tensor) []int {
	defer t.Rewind(t.Mark())
	trace := t.Trace(nn.Probs)
	if a.model.Forward(t, x.Detach(), nn.Probe{Hook: trace, Depth: a.layer + 1}); t.Err() != nil {
		return nil
	}
	received := t.Mean(t.Mean(trace.At(nn.Probs, a.layer), 1), 1)
	return lowest(t.Scale(received, -1).Data[a.model.Info().PrefixAt(a.layer):], maskedPatches)
}

// lowest returns the indices of the n lowest values, the lowest first.
func lowest(values []float32, n int) []int {
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(values[a], values[b]) })
	return order[:n]
}
