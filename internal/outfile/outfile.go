// Package outfile refuses, before any long work, an output that can't be written or would destroy something.
package outfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/vitshield/vitshield/internal/atomicfile"
)

// Check refuses an output file that can't be written, or that would replace anything but its own like. The function
// like returns nil if the file that is there provably is that, or else why not. With force, any file may be replaced.
func Check(path string, force bool, like func(path string) error) error {
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("--out %s: there is no folder %s", path, filepath.Dir(path))
	}
	if err := atomicfile.Check(path); err != nil {
		return err
	}
	// An empty file, as mktemp makes it, holds nothing to lose.
	if info, err := os.Stat(path); force || err != nil || info.Size() == 0 {
		return nil
	}
	if err := like(path); err != nil {
		return fmt.Errorf("--out won't replace %s without --force: %w", path, err)
	}
	return nil
}

// CheckNotInput refuses an output that is one of the inputs, or a file of the bundle, if there is one.
func CheckNotInput(out string, inputs []string, bundle string) error {
	if info, _ := os.Stat(out); info == nil || info.IsDir() {
		return nil // a folder has rules of its own
	}
	inputs = slices.Clone(inputs)
	_ = fs.WalkDir(os.DirFS(bundle), ".", func(name string, _ fs.DirEntry, _ error) error {
		inputs = append(inputs, filepath.Join(bundle, name))
		return nil
	})
	if isAmong(out, inputs) {
		return fmt.Errorf("--out won't replace %s: it is an input", out)
	}
	return nil
}

// isAmong reports whether path exists and is one of the others, by whatever name.
func isAmong(path string, others []string) bool {
	info, _ := os.Stat(path)
	return slices.ContainsFunc(others, func(other string) bool {
		otherInfo, err := os.Stat(other)
		return err == nil && os.SameFile(info, otherInfo)
	})
}

// CheckOutside refuses a folder for adversarial images that lies within an input.
func CheckOutside(out string, inputs []string) error {
	path, err := filepath.Abs(out)
	for below := ""; err == nil && path != below; below, path = path, filepath.Dir(path) {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
		if isAmong(path, inputs) {
			return fmt.Errorf("%s is within the input %s, where its adversarial images would be taken for clean ones",
				out, path)
		}
	}
	return err
}
