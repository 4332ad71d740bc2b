package train

import (
	"context"
	"fmt"

	"github.com/vitshield/vitshield/convnet"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vit"
)

// A Model is a classifier that can be trained and saved: a *vit.Model or a *convnet.Model.
type Model interface {
	nn.Model
	Params() *nn.Params
	// Save writes a checkpoint into an existing folder that holds none.
	Save(dir string) error
}

// A head is a linear classifier of a model's pooled features.
type head struct {
	classes      []string
	weight, bias []float32 // [classes, features] and [classes]
}

// rebuild returns a copy of m's present weights, with another head unless h is nil.
func rebuild(ctx context.Context, m nn.Model, h *head, o nn.LoadOptions) (Model, error) {
	switch m := m.(type) {
	case *vit.Model:
		c, src := m.Config(), overlay{m.Params(), map[string][]float32{}}
		if err := checkUnrounded(m.Params()); err != nil {
			return nil, err
		}
		if h != nil && c.Pooling == vit.BothTokens {
			c.Classes = h.classes
			src.share(h, "head", "head_dist")
		} else if h != nil {
			c.Classes = h.classes
			src.share(h, "head")
		}
		return vit.New(ctx, c, src, o)
	case *convnet.Model:
		c, src := m.Config(), overlay{m.Weights(), map[string][]float32{}}
		if h != nil {
			c.Classes = h.classes
			src.share(h, "fc")
		}
		return convnet.New(ctx, c, src, o)
	}
	return nil, fmt.Errorf("a %T can't be trained, only a *vit.Model or a *convnet.Model", m)
}

// An overlay is a source with some tensors replaced or added.
type overlay struct {
	nn.Source
	values map[string][]float32
}

// share stores a head as layers whose logits are averaged, each of which reads an equal part of the features.
func (o overlay) share(h *head, layers ...string) {
	for _, layer := range layers {
		o.values[layer+".bias"] = h.bias
	}
	width := len(h.weight) / len(h.bias) / len(layers)
	for i, w := range h.weight {
		name := layers[i/width%len(layers)] + ".weight"
		o.values[name] = append(o.values[name], w*float32(len(layers)))
	}
}

func (o overlay) Check(name string, shape []int) error {
	if o.values[name] != nil {
		return nil
	}
	return o.Source.Check(name, shape)
}

func (o overlay) Read(name string, offset int, dst []float32) error {
	if values := o.values[name]; values != nil {
		copy(dst, values[offset:])
		return nil
	}
	return o.Source.Read(name, offset, dst)
}
