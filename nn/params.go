package nn

import (
	"fmt"
	"slices"
)

// A Source supplies weights by name: a checkpoint, an initialiser, or another model's Params. It must be safe for concurrent use.
type Source interface {
	// Check reports why the source can't supply a tensor of this name and shape. It is called before anything is allocated.
	Check(name string, shape []int) error
	// Read fills dst with the tensor's values from an offset on.
	Read(name string, offset int, dst []float32) error
}

// Params lists a model's parameters. A constructor declares each once; that list then serves loading, saving and training.
// The zero value is ready. After Load it is read-only, unless it is trained.
type Params struct {
	list      []*Param
	byName    map[string]*Param
	precision Precision
	id        string
	skimmed   Source // see Skim
}

func (ps *Params) declare(name string, r role, shape ...int) *Param {
	if ps.byName[name] != nil {
		panic("nn: parameter " + name + " is declared twice")
	}
	if ps.byName == nil {
		ps.byName = map[string]*Param{}
	}
	p := &Param{name: name, shape: shapeOf(shape...), role: r}
	ps.list, ps.byName[name] = append(ps.list, p), p
	return p
}

// Values declares a float32 tensor, such as a bias or position embeddings.
func (ps *Params) Values(name string, shape ...int) *Param {
	return ps.declare(name, plainValues, shape...)
}

// Matrix declares a Linear's weight, [out, ...], stored at the precision that Load is given. In float32 its products
// may be rounded in another way on each CPU, with errors in proportion to the lengths of the rows.
func (ps *Params) Matrix(name string, shape ...int) *Param {
	return ps.declare(name, reducibleMatrix, shape...)
}

// Linear declares name.weight, [out, in...], and name.bias.
func (ps *Params) Linear(name string, shape ...int) Linear {
	return Linear{Weight: ps.Matrix(name+".weight", shape...), Bias: ps.Values(name+".bias", shape[0])}
}

// ExactMatrix is Matrix for a layer that stays float32 at every precision, because it is cheap and meets pixels or gives logits.
// Its products are the same on every CPU with vector instructions.
func (ps *Params) ExactMatrix(name string, shape ...int) *Param {
	return ps.declare(name, exactMatrix, shape...)
}

// ExactLinear is Linear with an ExactMatrix.
func (ps *Params) ExactLinear(name string, shape ...int) Linear {
	return Linear{Weight: ps.ExactMatrix(name+".weight", shape...), Bias: ps.Values(name+".bias", shape[0])}
}

// Norm declares name.weight and name.bias of a LayerNorm.
func (ps *Params) Norm(name string, width int, epsilon float32) Norm {
	return Norm{ps.Values(name+".weight", width), ps.Values(name+".bias", width), epsilon}
}

// All returns the parameters in the order of their declaration.
func (ps *Params) All() []*Param { return slices.Clone(ps.list) }

// Precision returns the precision of the matrices, never Auto.
func (ps *Params) Precision() Precision { return ps.precision }

// ID names the values that Load read or Fit left, whatever their file, layout or precision in memory. It guards against mix-ups, not forgery:
// a checksum costs a small part of loading, where a cryptographic hash would cost more than the first verdict.
func (ps *Params) ID() string { return ps.id }

// CheckUnrounded reports weights that lost precision as they were loaded, and so are no start for training.
func (ps *Params) CheckUnrounded() error {
	for _, p := range ps.list {
		if p.Precision() != F32 {
			return fmt.Errorf("the model's weights were rounded to %v as it was loaded: load it in f32 to train it", p.Precision())
		}
	}
	return nil
}

// Check implements Source.
func (ps *Params) Check(name string, shape []int) error {
	if p := ps.byName[name]; p == nil || !slices.Equal(p.Shape(), shape) {
		return fmt.Errorf("no parameter %s of shape %v", name, shape)
	}
	return nil
}

// Read implements Source.
func (ps *Params) Read(name string, offset int, dst []float32) error {
	if ps.skimmed != nil {
		return ps.skimmed.Read(name, offset, dst)
	}
	ps.byName[name].Read(offset, dst)
	return nil
}
