package convnet

import (
	"context"
	"fmt"
	"io/fs"
	"reflect"
	"slices"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/nn"
)

// Holds reports whether a checkpoint folder calls its model a ResNet of a kind that this package knows. If so, Load
// opens it or says why it can't.
func Holds(fsys fs.FS) bool {
	kind, _ := checkpoint.Identify(fsys)
	_, known := timmArchitectures[kind.Timm]
	return known || kind.ModelType == modelType
}

// Load opens a checkpoint folder of transformers or timm. Another architecture or setting, a missing tensor and an
// unexplained one are errors that name it.
func Load(ctx context.Context, fsys fs.FS, o nn.LoadOptions) (*Model, error) {
	c, err := readConfig(fsys)
	if err != nil {
		return nil, err
	}
	return build(ctx, c, o, func(ps *nn.Params) error {
		_, err := checkpoint.Load(ctx, ps, fsys, c.layout(), nn.LoadOptions{Precision: nn.F32})
		return err
	})
}

func readConfig(fsys fs.FS) (Config, error) {
	kind, err := checkpoint.Identify(fsys)
	switch {
	case err != nil:
		return Config{}, err
	case !Holds(fsys):
		return Config{}, kind.Unsupported("plain ResNets")
	case kind.Timm != "":
		return readTimm(fsys)
	}
	return readTransformers(fsys)
}

// New builds a model whose weights come from src, with timm's names and shapes: nn.Init for fresh ones, or another model's Weights.
func New(ctx context.Context, c Config, src nn.Source, o nn.LoadOptions) (*Model, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	return build(ctx, c, o, func(ps *nn.Params) error { return ps.Load(ctx, src, nn.LoadOptions{Precision: nn.F32}) })
}

// Copy returns a model with m's present weights, and with another head unless h is nil.
func (m *Model) Copy(ctx context.Context, h *nn.LinearHead, o nn.LoadOptions) (*Model, error) {
	c := m.Config()
	if h == nil {
		return New(ctx, c, m.Weights(), o)
	}
	c.Classes, c.MultiLabel = h.Classes, false
	return New(ctx, c, h.Over(m.Weights(), "fc"), o)
}

func storedNetwork(c Config) *network {
	n := new(network)
	n.declare(c, asStored)
	return n
}

// build has load fill the weights as a checkpoint holds them, and then brings them into the form that the model computes with.
func build(ctx context.Context, c Config, o nn.LoadOptions, load func(*nn.Params) error) (*Model, error) {
	c = c.plain()
	m, stored := &Model{config: c}, storedNetwork(c)
	if err := checkpoint.CheckSize(&stored.params); err != nil {
		return nil, checkpoint.InConfig(err)
	}
	if err := load(&stored.params); err != nil {
		return nil, err
	}
	if o.Trainable {
		m.declare(c, channelsLast)
	} else {
		m.declare(c, folded)
		m.stored = &stored.params
	}
	if err := m.params.Load(ctx, convert(stored, &m.network), o); err != nil {
		return nil, err
	}

	// A whole row, because three values at a time would be a kernel call for each pixel.
	var scale, shift [3]float32
	for i := range 3 {
		scale[i], shift[i] = 1/c.Std[i], -c.Mean[i]/c.Std[i]
	}
	width := c.Preprocess.Width
	m.scale, m.shift = nn.FromSlice(slices.Repeat(scale[:], width), width, 3), nn.FromSlice(slices.Repeat(shift[:], width), width, 3)
	m.info = nn.Info{
		ID:         checkpoint.ModelID(stored.params.ID(), fmt.Sprintf("resnet mean=%g std=%g", c.Mean, c.Std)),
		Precision:  m.params.Precision(),
		Preprocess: c.Preprocess,
		Classes:    nn.ClassesOf(c.Classes),
		MultiLabel: c.MultiLabel,
		Layers:     len(m.blocks),
		Sites:      nn.Branch | nn.Block | nn.Pooled,
	}
	return m, nil
}

// Weights returns the model's present weights for New: unfolded, unrounded, and with timm's names and shapes.
func (m *Model) Weights() nn.Source {
	if m.stored != nil {
		return m.stored
	}
	return convert(&m.network, storedNetwork(m.config))
}

// Save writes Weights in float32 into an existing folder that holds no checkpoint. Load opens it, and so does the
// library whose layout it came from.
func (m *Model) Save(dir string) error {
	c, write := m.config, timmFiles
	if c.Transformers {
		write = transformersFiles
	}
	files, err := write(c)
	if err != nil {
		return err
	}
	if read, err := readConfig(files); err != nil || !reflect.DeepEqual(read.plain(), c) {
		return fmt.Errorf("the library can't describe a ResNet with these settings and the preprocessing %+v", c.Preprocess)
	}
	ps := &storedNetwork(m.config).params
	if err := ps.Load(context.Background(), m.Weights(), nn.LoadOptions{Precision: nn.F32}); err != nil {
		return err
	}
	return checkpoint.Save(dir, checkpoint.Contents{Files: files, Layout: c.layout(), Params: ps})
}
