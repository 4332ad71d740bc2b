// Package models opens the checkpoint of any classifier or backbone, whatever its architecture. It holds the one table
// of architectures: a new one is a package like vit or convnet, and a row here.
package models

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/vitshield/vitshield/convnet"
	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/swin"
	"github.com/vitshield/vitshield/vit"
)

// A Model is a classifier or a backbone whose weights can be trained and saved.
type Model interface {
	nn.Model
	Params() *nn.Params
	// Save writes a checkpoint into an existing folder that holds none. Load, at the model's precision, opens it with
	// the same ID and the same answers.
	Save(dir string) error
}

var architectures = []architecture{
	row(vit.Holds, vit.Load),
	row(swin.Holds, swin.Load),
	row(convnet.Holds, convnet.Load),
}

// supported names the architectures for an error.
const supported = "ViT, DeiT, DINOv2, CaiT, CLIP, SigLIP, Swin and ResNet"

// Load opens a checkpoint folder of transformers or timm. An architecture or a setting that isn't supported is an
// error that names it.
func Load(ctx context.Context, fsys fs.FS, o nn.LoadOptions) (Model, error) {
	kind, err := checkpoint.Identify(fsys)
	if err != nil {
		return nil, err
	}
	for _, a := range architectures {
		if a.holds(fsys) {
			return a.load(ctx, fsys, o)
		}
	}
	return nil, kind.Unsupported(supported)
}

// Copy returns a model with m's present weights, held as o says, and with another head unless h is nil.
func Copy(ctx context.Context, m nn.Model, h *nn.LinearHead, o nn.LoadOptions) (Model, error) {
	for _, a := range architectures {
		if a.made(m) {
			return a.copy(ctx, m, h, o)
		}
	}
	return nil, fmt.Errorf("a %T can't be copied or trained: it is of no architecture that models.Load opens", m)
}

// An architecture is a package of models, with their type hidden.
type architecture struct {
	holds func(fs.FS) bool
	load  func(context.Context, fs.FS, nn.LoadOptions) (Model, error)
	made  func(nn.Model) bool
	copy  func(context.Context, nn.Model, *nn.LinearHead, nn.LoadOptions) (Model, error)
}

// copier is a model of the type M.
type copier[M any] interface {
	Model
	Copy(context.Context, *nn.LinearHead, nn.LoadOptions) (M, error)
}

func row[M copier[M]](holds func(fs.FS) bool, load func(context.Context, fs.FS, nn.LoadOptions) (M, error)) architecture {
	return architecture{
		holds: holds,
		load: func(ctx context.Context, fsys fs.FS, o nn.LoadOptions) (Model, error) {
			return orNil(load(ctx, fsys, o))
		},
		made: func(m nn.Model) bool {
			_, ok := m.(M)
			return ok
		},
		copy: func(ctx context.Context, m nn.Model, h *nn.LinearHead, o nn.LoadOptions) (Model, error) {
			return orNil(m.(M).Copy(ctx, h, o))
		},
	}
}

// orNil keeps a nil pointer from becoming a Model that isn't nil.
func orNil(m Model, err error) (Model, error) {
	if err != nil {
		return nil, err
	}
	return m, nil
}
