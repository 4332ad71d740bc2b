// Package outfile refuses, before any long work, an output that can't be written or would destroy something.
package outfile

import (
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/jsonfile"
)

// Check refuses, before any long work, an output that can't be written or that would replace a file of another kind.
// replaceable reports why the file that is there must stay.
func Check(path string, replaceable func(path string) error) error {
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("--out %s: there is no folder %s", path, filepath.Dir(path))
	}
	// An empty file, as mktemp makes it, holds nothing to lose.
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() && info.Size() == 0 {
		return nil
	}
	if err := replaceable(path); err != nil {
		return fmt.Errorf("--out won't replace %s: %w", path, err)
	}
	return nil
}

// CheckPicture is Check for a PNG file, which may replace any other but the inputs.
func CheckPicture(path string, inputs ...string) error {
	if !strings.EqualFold(filepath.Ext(path), ".png") {
		return fmt.Errorf("--out %s: the picture is a PNG file, so end its name in .png", path)
	}
	return Check(path, func(path string) error {
		if isAmong(path, inputs) {
			return errors.New("it is the input")
		}
		_, err := jsonfile.OpenPath(path, png.DecodeConfig)
		return err
	})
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
			return fmt.Errorf("%s is within the input %s, where its adversarial images would be taken for clean ones", out, path)
		}
	}
	return err
}

// WritePicture writes a PNG file, whole or not at all.
func WritePicture(path string, picture image.Image) error {
	return atomicfile.Write(path, func(w io.Writer) error { return png.Encode(w, picture) })
}
