package swin

import (
	"context"
	"errors"
	"io/fs"
	"reflect"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/nn"
)

// Holds reports whether a checkpoint folder calls its model a Swin of a kind that this package knows. If so, Load opens
// it or says why it can't.
func Holds(fsys fs.FS) bool {
	kind, _ := checkpoint.Identify(fsys)
	return kind.ModelType == modelType || timmName.MatchString(kind.Timm)
}

// Load opens a checkpoint folder of transformers or timm. An unsupported setting, a missing tensor and an unexplained
// one are errors that name it.
func Load(ctx context.Context, fsys fs.FS, o nn.LoadOptions) (*Model, error) {
	c, err := configs.Read(fsys)
	if err != nil {
		return nil, err
	}
	m, err := declare(c)
	if err != nil {
		return nil, checkpoint.InConfig(err)
	}
	weightsID, err := checkpoint.Load(ctx, &m.params, fsys, c.layout(), o)
	if err != nil {
		return nil, err
	}
	m.finish(weightsID, o)
	return m, nil
}

var configs = checkpoint.Readers[Config]{Holds: Holds, Only: "the first version of Swin", Timm: readTimm, Transformers: readTransformers}

func (c Config) layout() checkpoint.Layout {
	if c.Timm != "" {
		return checkpoint.Layout{Family: checkpoint.TimmSwin}
	}
	return checkpoint.Layout{Family: modelType, Bare: len(c.Classes) == 0}
}

// Save writes the model into an existing folder that holds no checkpoint, with each parameter at its own precision. Load
// opens it with the same behaviour and ID. So does the library whose layout it came from, unless it is int8.
func (m *Model) Save(dir string) error {
	c, write := m.config, transformersFiles
	if c.Timm != "" {
		write = timmFiles
	}
	files, err := write(c)
	if err != nil {
		return err
	}
	if read, err := configs.Read(files); err != nil || !reflect.DeepEqual(read.plain(), c) {
		return errors.New("the library can't describe a Swin with this mix of settings and preprocessing")
	}
	blank, err := declare(c)
	if err != nil {
		return err
	}
	return checkpoint.Save(dir, checkpoint.Contents{
		Files: files, Layout: c.layout(), Params: &m.params, WeightsID: m.weightsID, Blank: &blank.params,
	})
}
