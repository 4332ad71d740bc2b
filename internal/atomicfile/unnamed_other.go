//go:build !linux || android

package atomicfile

import (
	"io/fs"
	"os"
)

func createUnnamed(string, fs.FileMode) (*os.File, func(name string) error) { return nil, nil }
