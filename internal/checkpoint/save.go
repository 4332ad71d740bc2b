package checkpoint

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/weights"
)

// Keys of the metadata of a file with rounded weights. The second ends in the ID of the rounded values, so that it no longer
// applies if anything changes them.
const (
	precisionKey = "vitshield.v1.precision"
	originKey    = "vitshield.v1.origin."
)

var storedTypes = map[nn.Precision]weights.DType{nn.F32: weights.F32, nn.BF16: weights.BF16, nn.Int8: weights.Int8}

// folderFiles lists the files that take part in loading.
var folderFiles = []string{
	ConfigFile, ProcessorFile, WholeProcessorFile, weights.FileName, weights.IndexName, weights.AdapterConfigName,
}

// Contents is what Save writes.
type Contents struct {
	Files     Files
	Layout    Layout
	Params    *nn.Params
	WeightsID string
	// Blank holds the same declarations as Params, not loaded. Save finds the ID of rounded weights with it.
	Blank *nn.Params
}

// Save writes a checkpoint into an existing folder that holds none, each parameter at its own precision.
func Save(dir string, c Contents) (err error) {
	for _, name := range folderFiles {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return &fs.PathError{Op: "save", Path: filepath.Join(dir, name), Err: fs.ErrExist}
		}
	}
	tensors, rounded := c.tensors()
	metadata := map[string]string{"format": "pt"}
	if rounded {
		// An ID doesn't depend on the precision in memory, and int8 takes the least.
		if err := c.Blank.Load(context.Background(), c.Params, nn.LoadOptions{Precision: nn.Int8}); err != nil {
			return fmt.Errorf("save %s: %w", dir, err)
		}
		metadata[precisionKey], metadata[originKey+c.Blank.ID()] = c.Params.Precision().String(), c.WeightsID
	}
	fills := map[string]func(io.Writer) error{
		weights.FileName: func(w io.Writer) error { return weights.Write(w, tensors, metadata) },
	}
	for name, text := range c.Files {
		fills[name] = func(w io.Writer) error { _, err := w.Write(text); return err }
	}
	for name, fill := range fills {
		path := filepath.Join(dir, name)
		if err := atomicfile.Write(path, fill); err != nil {
			return err
		}
		defer func() {
			if err != nil {
				_ = os.Remove(path) // half a checkpoint would block the next attempt
			}
		}()
	}
	return nil
}

func (c Contents) tensors() (tensors []weights.Tensor, rounded bool) {
	namer := c.Layout.namer()
	for _, p := range c.Params.All() {
		parts := namer.spellings(p)[0]
		rounded = rounded || p.Precision() != nn.F32
		for i, name := range parts.names {
			read := func(offset int, dst []float32) error {
				p.Read(i*parts.size()+offset, dst)
				return nil
			}
			tensors = append(tensors, weights.Tensor{Name: name, Shape: parts.shape, DType: storedTypes[p.Precision()], Read: read})
		}
	}
	return tensors, rounded
}
