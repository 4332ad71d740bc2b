package vit

import (
	"errors"
	"reflect"
	"slices"

	"github.com/vitshield/vitshield/internal/checkpoint"
)

// Save writes the model into an existing folder that holds no checkpoint, with each parameter at its own precision. Load opens it
// with the same behaviour and ID. So does the library whose layout it came from, unless it is int8.
//
// If that library can't describe the model, as transformers can't a CaiT, the other's layout is used; if neither can, Save fails.
func (m *Model) Save(dir string) error {
	writers := []func(Config) (checkpoint.Files, error){transformersFiles, timmFiles}
	if m.config.Timm != "" {
		slices.Reverse(writers)
	}
	blank, err := declare(m.config)
	if err != nil {
		return err
	}
	for _, write := range writers {
		files, err := write(m.config)
		if err != nil {
			return err
		}
		if layout, ok := m.config.describedBy(files); ok {
			return checkpoint.Save(dir, checkpoint.Contents{
				Files: files, Layout: layout, Params: &m.params, WeightsID: m.weightsID, Blank: &blank.params,
			})
		}
	}
	return errors.New("neither transformers nor timm can describe a model with this mix of settings and preprocessing")
}

// describedBy reports whether reading the files gives c back, and in which layout.
func (c Config) describedBy(files checkpoint.Files) (checkpoint.Layout, bool) {
	read, layout, err := readConfig(files)
	read.Timm = c.Timm
	return layout, err == nil && reflect.DeepEqual(read.plain(), c)
}
