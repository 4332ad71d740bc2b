package nn

import "fmt"

// A LinearHead is a classifier of a model's pooled features, to put in place of its own.
type LinearHead struct {
	Classes      []string
	Weight, Bias []float32 // [classes, features] and [classes]
}

// Over returns src with the head stored under the given layers' names. Several layers are heads whose logits are
// averaged, each of which reads an equal part of the features. src may be nil if only the head is read.
func (h *LinearHead) Over(src Source, layers ...string) Source {
	values := map[string][]float32{}
	for _, layer := range layers {
		values[layer+".bias"] = h.Bias
	}
	width := len(h.Weight) / len(h.Bias) / len(layers)
	for i, w := range h.Weight {
		name := layers[i/width%len(layers)] + ".weight"
		values[name] = append(values[name], w*float32(len(layers)))
	}
	return overlay{src, values}
}

// An overlay is a source with some tensors replaced or added.
type overlay struct {
	Source
	values map[string][]float32
}

func (o overlay) Check(name string, shape []int) error {
	values := o.values[name]
	if values == nil {
		return o.Source.Check(name, shape)
	}
	if len(values) != shapeOf(shape...).size() {
		return fmt.Errorf("the new head has %d values for %s, whose shape is %v", len(values), name, shape)
	}
	return nil
}

func (o overlay) Read(name string, offset int, dst []float32) error {
	values := o.values[name]
	if values == nil {
		return o.Source.Read(name, offset, dst)
	}
	copy(dst, values[offset:])
	return nil
}
