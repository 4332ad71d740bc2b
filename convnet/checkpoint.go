package convnet

import (
	"context"
	"fmt"
	"io/fs"
	"reflect"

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
	c, err := configs.Read(fsys)
	if err != nil {
		return nil, err
	}
	m, stored, err := declare(c)
	if err != nil {
		return nil, checkpoint.InConfig(err)
	}
	weightsID, err := checkpoint.LoadBy(&stored.params, fsys, m.config.layout(), o, func(src nn.Source, o nn.LoadOptions) error {
		return m.fill(ctx, stored, src, o)
	})
	if err != nil {
		return nil, err
	}
	m.describe(weightsID)
	return m, nil
}

var configs = checkpoint.Readers[Config]{Holds: Holds, Only: "plain ResNets", Timm: readTimm, Transformers: readTransformers}

// Save writes the model into an existing folder that holds no checkpoint. Load, at the same precision, opens it with the
// same behaviour and ID. So does the library whose layout it came from, unless it is int8.
//
// A model that was loaded at bf16 or int8 is saved so, with each BatchNorm merged into its convolution.
func (m *Model) Save(dir string) error {
	c, write := m.config, timmFiles
	if c.Transformers {
		write = transformersFiles
	}
	files, err := write(c)
	if err != nil {
		return err
	}
	if read, err := configs.Read(files); err != nil || !reflect.DeepEqual(read.plain(), c) {
		return fmt.Errorf("the library can't describe a ResNet with these settings and the preprocessing %+v", c.Preprocess)
	}
	saved, o := networkOf(c, asStored), nn.LoadOptions{Precision: nn.F32}
	if m.params.CheckUnrounded() != nil {
		saved, o.Precision = networkOf(c, asRounded), m.params.Precision()
	}
	if err := saved.params.Load(context.Background(), m.weights(), o); err != nil {
		return err
	}
	return checkpoint.Save(dir, checkpoint.Contents{
		Files: files, Layout: c.layout(), Params: &saved.params, WeightsID: m.weightsID, Blank: &networkOf(c, asStored).params,
	})
}
