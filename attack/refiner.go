package attack

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/weights"
)

// NewTR returns the Token Refinement attack (Naseer et al., 2022): [NewSE], with trained modules before the early exits.
// It fails on any model but the one that they were trained for.
func NewTR(eps float32, r *Refiner) PGD {
	p := NewSE(eps)
	p.Objective = r
	return p
}

// trRecipe is the keys of Token Refinement.
type trRecipe struct {
	ascent
	Modules string `key:"modules" help:"the file from train tr, which tr needs"`
}

func refined(linf float32) func() *Choice {
	return func() *Choice { return Built(&trRecipe{ascent: ascent{linf: linf}}) }
}

func (r trRecipe) Validate() error {
	if r.Modules == "" {
		return errors.New("tr needs modules that were trained for its surrogate: make them with " +
			`"vitshield train tr --out modules.safetensors IMAGES/", and name that file as its modules`)
	}
	return nil
}

func (r trRecipe) Build(ctx context.Context, e Env) (Attack, error) {
	refiner, err := LoadRefiner(ctx, os.DirFS(filepath.Dir(r.Modules)), filepath.Base(r.Modules), e.Model)
	if err != nil {
		return nil, fmt.Errorf("modules: %w", err)
	}
	r.published = func(eps float32) PGD { return NewTR(eps, refiner) }
	return r.ascent.Build(ctx, e)
}

// A Refiner holds Token Refinement's modules for one surrogate. Each mixes a block's patch tokens into its class token, which
// then suits the head better. It comes from [TrainRefiner] or [LoadRefiner], and is safe for concurrent use.
type Refiner struct {
	surrogate string // its ID
	params    nn.Params
	modules   []module // one for each block but the last
}

// A module computes Linear(CLS) + mean(ReLU(F(ReLU(F(P))) + P)), where P is the grid of patch tokens and F is a 3×3 convolution
// and a batch normalisation. Both uses of F share their weights, but each has its own moments.
type module struct {
	class, conv nn.Linear
	gain, bias  *nn.Param
	moments     [2]*nn.Param // [2, width]: the mean, then the variance
}

func declareRefiner(info nn.Info) (*Refiner, error) {
	if !hasExits(info) {
		return nil, errNoExits
	}
	if info.Layers < 2 || !info.HasClassToken(0) {
		return nil, errors.New("the surrogate must have two blocks or more, with a class token and patches in each")
	}
	r, width := &Refiner{surrogate: info.ID, modules: make([]module, info.Layers-1)}, info.Tokens.Width
	for i := range r.modules {
		ps, name := &r.params, fmt.Sprintf("modules.%d.", i)
		r.modules[i] = module{
			class:   ps.Linear(name+"class", width, width),
			conv:    nn.Linear{Weight: ps.Matrix(name+"conv.weight", width, 3, 3, width)},
			gain:    ps.Values(name+"norm.weight", width),
			bias:    ps.Values(name+"norm.bias", width),
			moments: [2]*nn.Param{ps.Values(name+"first.moments", 2, width), ps.Values(name+"second.moments", 2, width)},
		}
	}
	return r, nil
}

func (r *Refiner) check(surrogate nn.Info) error {
	if r == nil {
		return errors.New("tr needs modules that were trained for its surrogate: without them it would be se under another name")
	}
	if r.surrogate != surrogate.ID {
		return otherSurrogate(r.surrogate, surrogate.ID)
	}
	return nil
}

func otherSurrogate(trained, given string) error {
	return fmt.Errorf("the modules were trained for the surrogate %s, not for this one (%s)", trained, given)
}

// A momentSource gives the mean and variance, [2, width], by which to normalise rows of shape [n, width].
type momentSource func(t *nn.Tape, stored *nn.Param, rows nn.Tensor) nn.Tensor

func storedMoments(t *nn.Tape, stored *nn.Param, _ nn.Tensor) nn.Tensor { return t.Param(stored) }

// Identity implements [Objective], with a digest of the modules.
func (r *Refiner) Identity() string {
	digest := sha256.New()
	if r == nil || r.Save(digest) != nil {
		return ""
	}
	return fmt.Sprintf("token-refinement %x", digest.Sum(nil)[:16])
}

// Loss implements [Objective].
func (r *Refiner) Loss(t *nn.Tape, m nn.Model, x nn.Tensor, y []int) nn.Tensor {
	if err := r.check(m.Info()); err != nil {
		t.Fail(err)
		return t.Zeros(len(y))
	}
	return r.loss(t, m, x, y, storedMoments)
}

func (r *Refiner) loss(t *nn.Tape, m nn.Model, x nn.Tensor, y []int, moments momentSource) nn.Tensor {
	layout := m.Info().Tokens
	return ensembleLoss(t, m, x, y, func(layer int, tokens nn.Tensor) nn.Tensor {
		return r.modules[layer].refine(t, tokens, layout, moments)
	})
}

func (m *module) refine(t *nn.Tape, tokens nn.Tensor, layout nn.Tokens, moments momentSource) nn.Tensor {
	batch, width := tokens.Dim(0), layout.Width
	f := func(x nn.Tensor, use int) nn.Tensor {
		rows := t.Conv(x.Reshape(batch, layout.Grid.Y, layout.Grid.X, width), m.conv, 1).Reshape(batch*layout.Patches(), width)
		both := moments(t, m.moments[use], rows)
		scale := t.Div(t.Param(m.gain), t.Sqrt(t.Shift(t.Index(both, 0, 1), 1e-5)))
		return t.Add(t.Mul(t.Sub(rows, t.Index(both, 0, 0)), scale), t.Param(m.bias)).Reshape(batch, layout.Patches(), width)
	}
	patches := t.Slice(tokens, 1, layout.Prefix, tokens.Dim(1))
	summary := t.Mean(t.ReLU(t.Add(f(t.ReLU(f(patches, 0)), 1), patches)), 1).Reshape(batch, 1, width)
	var parts []nn.Tensor
	for i := range layout.Prefix {
		parts = append(parts, t.LinearAdd(t.Slice(tokens, 1, i, i+1), m.class, summary))
	}
	return t.Concat(1, append(parts, patches)...)
}

const refinerFormat, refinerVersion = "vitshield-token-refinement", "1"

// Save writes the modules as a safetensors file that names their surrogate.
func (r *Refiner) Save(w io.Writer) error {
	var tensors []weights.Tensor
	for _, p := range r.params.All() {
		read := func(offset int, dst []float32) error { return r.params.Read(p.Name(), offset, dst) }
		tensors = append(tensors, weights.Tensor{Name: p.Name(), Shape: p.Shape(), Read: read})
	}
	return weights.Write(w, tensors, map[string]string{"format": refinerFormat, "version": refinerVersion, "surrogate": r.surrogate})
}

// LoadRefiner reads a file from [Refiner.Save], at the surrogate's precision. It refuses one that was trained for another surrogate.
func LoadRefiner(ctx context.Context, fsys fs.FS, name string, surrogate nn.Model) (*Refiner, error) {
	info := surrogate.Info()
	r, err := declareRefiner(info)
	if err != nil {
		return nil, err
	}
	file, err := weights.OpenFile(fsys, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	switch about := file.Metadata(); {
	case about["format"] != refinerFormat:
		err = errors.New("it doesn't hold Token Refinement's modules")
	case about["version"] != refinerVersion:
		err = fmt.Errorf("its version is %q, and this program reads version %s", about["version"], refinerVersion)
	case about["surrogate"] != info.ID:
		err = otherSurrogate(about["surrogate"], info.ID)
	default:
		err = r.params.Load(ctx, moduleFile{file}, nn.LoadOptions{Precision: info.Precision})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return r, nil
}

// moduleFile makes a checkpoint an [nn.Source].
type moduleFile struct{ *weights.Checkpoint }

func (f moduleFile) Check(name string, shape []int) error {
	if got, _ := f.Shape(name); !slices.Equal(got, shape) {
		return fmt.Errorf("it has no tensor %s of shape %v", name, shape)
	}
	return nil
}
