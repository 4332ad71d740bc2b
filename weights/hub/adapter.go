package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/weights"
)

// adapted is an adapter's folder, with the files that it lacks taken from its base model's.
type adapted struct{ own, base fs.FS }

func (a adapted) Open(name string) (fs.File, error) {
	own := name == weights.AdapterName || name == weights.AdapterConfigName
	switch name {
	case configName:
		own = holds(a.own, configName)
	case preprocessorName, processorName:
		own = holds(a.own, preprocessorName) || holds(a.own, processorName)
	}
	if own {
		return a.own.Open(name)
	}
	return a.base.Open(name)
}

func holds(fsys fs.FS, name string) bool {
	_, err := fs.Stat(fsys, name)
	return err == nil
}

// holdsWeights reports whether a folder has weights besides an adapter's, even ones that can't be read.
func holdsWeights(fsys fs.FS) bool {
	names, _ := fs.Glob(fsys, "*")
	return holds(fsys, configName) && slices.ContainsFunc(names, func(name string) bool {
		return name != weights.AdapterName && strings.HasSuffix(name, ".safetensors") || strings.HasPrefix(name, "pytorch_model")
	})
}

type baseModel struct {
	Name     string `json:"base_model_name_or_path"`
	Revision string `json:"revision"`
}

func parseBaseModel(text []byte) (b baseModel, err error) {
	if err := jsonfile.Unmarshal(text, &b); err != nil {
		return b, err
	}
	if b.Name == "" {
		return b, errors.New("it has no base_model_name_or_path")
	}
	return b, nil
}

// withBase opens the model that an adapter names. Only a local adapter may name a folder.
func (c *Client) withBase(ctx context.Context, own fs.FS, local bool) (fs.FS, error) {
	named, err := jsonfile.Open(own, weights.AdapterConfigName, readText(parseBaseModel))
	if err != nil {
		return nil, err
	}
	name := named.Name
	if named.Revision != "" && (!local || !isFolder(name)) {
		name += "@" + named.Revision
	}
	client := *c
	if c.Accept != nil {
		client.Accept = func(base fs.FS) error { return c.Accept(adapted{own, base}) }
	}
	open := client.fetchFiles
	if local {
		open = client.open
	}
	base, err := open(ctx, name)
	if err != nil {
		return nil, err
	}
	if holds(base, weights.AdapterConfigName) {
		return nil, fmt.Errorf("%s has an adapter of its own, and only one can be merged", name)
	}
	return adapted{own, base}, nil
}
