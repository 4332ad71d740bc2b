package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/vitshield/vitshield/internal/jsonfile"
)

// A Kind is what a config.json calls its model.
type Kind struct {
	Timm      string `json:"architecture"` // timm's name for the architecture
	ModelType string `json:"model_type"`   // transformers'; empty if Timm isn't
}

// Name returns whichever name the model has.
func (k Kind) Name() string { return cmp.Or(k.Timm, k.ModelType) }

// Identify reads the Kind of a folder's model.
func Identify(fsys fs.FS) (Kind, error) {
	return ReadConfig(fsys, func(text []byte) (k Kind, err error) {
		if err := jsonfile.Unmarshal(text, &k); err != nil {
			return k, err
		}
		if k.Name() == "" {
			return k, errors.New("it has neither transformers' model_type nor timm's architecture")
		}
		if k.Timm != "" {
			k.ModelType = ""
		}
		return k, nil
	})
}

// Readers turn the configurations of one architecture into a C.
type Readers[C any] struct {
	Holds              func(fs.FS) bool
	Only               string // what Holds accepts, for a message
	Timm, Transformers func(fs.FS) (C, error)
}

// Read reads a folder's configuration, in whichever library's layout it is.
func (r Readers[C]) Read(fsys fs.FS) (C, error) {
	var none C
	kind, err := Identify(fsys)
	switch {
	case err != nil:
		return none, err
	case !r.Holds(fsys):
		return none, kind.Unsupported(r.Only)
	case kind.Timm != "":
		return r.Timm(fsys)
	}
	return r.Transformers(fsys)
}

// Unsupported returns the error for a model that can't be opened, given those that can.
func (k Kind) Unsupported(only string) error {
	what := fmt.Sprintf("model_type %q", k.ModelType)
	if k.Timm != "" {
		what = fmt.Sprintf("timm's architecture %q", k.Timm)
	}
	return fmt.Errorf("%s: %s is not supported, only %s; examples/served shows how to guard a model that another runtime runs",
		ConfigFile, what, only)
}
